package consul

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/zoneferry/zoneferry/internal/backoff"
)

const (
	// blockFor is short, because a query whose index is too high, as after a
	// snapshot is restored, sleeps through changes until it ends.
	blockFor = 20 * time.Second
	// Consul adds up to a sixteenth to the wait.
	blockTimeout = blockFor + blockFor/16 + 3*time.Second
	// After a change answers are hardly kept for a while, so the next can be
	// heard of late at no cost. That spares Consul when a service flaps.
	restAfterChange = settle / 2
	restAfterNoise  = 20 * time.Millisecond
)

// observation is one result of a health query.
type observation struct {
	entries  []*api.ServiceEntry
	index    uint64
	filtered bool
	woke     bool // it returned before its wait was over

	whole, dns [sha256.Size]byte // digests of all of it, and of what DNS can show
}

// observe runs the blocking query that follows last.
func observe(ctx context.Context, client *api.Client, k key, last *observation, stale bool) (*observation, error) {
	options := api.QueryOptions{Datacenter: k.datacenter, AllowStale: stale}
	if last != nil {
		options.WaitIndex, options.WaitTime = max(last.index, 1), blockFor
	}
	query := client.Health().Service
	if k.connect {
		query = client.Health().Connect
	}
	ctx, cancel := context.WithTimeout(ctx, blockTimeout)
	defer cancel()
	asked := time.Now()
	entries, meta, err := query(k.name, "", false, options.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	o := &observation{entries: entries, index: meta.LastIndex, filtered: meta.ResultsFilteredByACLs, woke: time.Since(asked) < blockFor}
	o.whole = digest(entries, func(c *api.HealthCheck) { c.ModifyIndex = 0 })
	o.dns = digest(entries, func(c *api.HealthCheck) { *c = api.HealthCheck{CheckID: c.CheckID, Status: c.Status} })
	return o, nil
}

// hasHostName reports whether DNS answers for an instance with an alias.
func hasHostName(entry *api.ServiceEntry) bool {
	address := addressOf(entry)
	return address != "" && net.ParseIP(address) == nil
}

// addressOf returns an instance's own address, or else its node's.
func addressOf(entry *api.ServiceEntry) string {
	switch {
	case entry == nil:
		return ""
	case entry.Service != nil && entry.Service.Address != "":
		return entry.Service.Address
	case entry.Node != nil:
		return entry.Node.Address
	}
	return ""
}

// digest strips each check, in place, and hashes what is left.
func digest(entries []*api.ServiceEntry, strip func(*api.HealthCheck)) [sha256.Size]byte {
	for _, entry := range entries {
		if entry == nil {
			continue
		}
		for _, check := range entry.Checks {
			if check != nil {
				strip(check)
			}
		}
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(entries) // they were decoded from JSON
	return [sha256.Size]byte(hash.Sum(nil))
}

// differs reports whether DNS may answer otherwise than it did at last.
func (o *observation) differs(last *observation) bool {
	// Woken with nothing new to see: what changed has changed back, perhaps
	// around a fetch, or is hidden from our token. Older Consuls give no other
	// sign of filtering.
	hidden := o.woke && o.index != last.index && o.whole == last.whole
	return o.dns != last.dns || o.index < last.index || o.filtered != last.filtered || hidden
}

// runWatch follows one service until it fails or is no longer wanted. The next
// watch begins again with no index, since Consul may have restarted.
func (w *Watcher) runWatch(ctx context.Context, s *service) {
	var last *observation
	for {
		o, err := observe(ctx, w.client.watches, s.key, last, false)
		if err != nil {
			w.watchEnded(ctx, s, err)
			return
		}
		backoff.Sleep(ctx, w.record(ctx, s, last, o))
		last, o.entries = o, nil
	}
}

// record acts on an observation, and returns how long to rest.
func (w *Watcher) record(ctx context.Context, s *service, last, o *observation) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() != nil {
		return 0
	}
	s.filtered = o.filtered
	s.hasAlias = slices.ContainsFunc(o.entries, hasHostName)
	if last == nil {
		// What was fetched before now may have changed unheard.
		s.liveSince = time.Now()
		s.topic.Bump()
		return 0
	}
	s.retry.Reset()
	if !o.differs(last) {
		return restAfterNoise
	}
	w.changes++
	s.changedAt = time.Now()
	s.topic.Bump()
	return restAfterChange
}

func (w *Watcher) watchEnded(ctx context.Context, s *service, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running--
	if ctx.Err() != nil {
		return
	}
	w.log.Debug("a watch ended", "service", s.key.name, "problem", describe(err))
	w.unwatch(s)
	now := time.Now()
	s.retryAt = now.Add(s.retry.Next(time.Second, 3*maxBackoff))
	// A 429 or a closed connection is about us, not about this service.
	if status := statusOf(err); (status == 0 || status == http.StatusTooManyRequests) && now.After(w.pausedUntil) {
		if now.Sub(w.pausedUntil) > 3*maxBackoff {
			w.pause.Reset()
			w.log.Warn("Consul ended or turned away a watch; backing off", "problem", describe(err), "watches", len(w.watched))
		}
		w.pausedUntil = now.Add(w.pause.Next(time.Second, 2*maxBackoff))
	}
}
