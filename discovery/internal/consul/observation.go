package consul

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"net"
	"time"

	"github.com/hashicorp/consul/api"
)

const (
	// blockFor is how long a blocking query waits. It is short because a query
	// whose index is too high, as after a snapshot is restored, misses every
	// change until it ends.
	blockFor = 20 * time.Second
	// Consul adds up to a sixteenth to the wait.
	blockTimeout = blockFor + blockFor/16 + 3*time.Second
)

// observation is one result of a health query.
type observation struct {
	entries       []*api.ServiceEntry
	index         uint64
	filtered      bool // ACLs hid some of the entries
	returnedEarly bool // the query returned before its wait was over

	fullDigest [sha256.Size]byte // covers all of the entries
	dnsDigest  [sha256.Size]byte // covers only what can affect a DNS answer
}

// observe runs the blocking query that follows last.
func observe(ctx context.Context, client *api.Client, k key, last *observation, stale bool) (*observation, error) {
	options := api.QueryOptions{Datacenter: k.datacenter, AllowStale: stale}
	if last != nil {
		options.WaitIndex = max(last.index, 1)
		options.WaitTime = blockFor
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
	o := &observation{
		entries:       entries,
		index:         meta.LastIndex,
		filtered:      meta.ResultsFilteredByACLs,
		returnedEarly: time.Since(asked) < blockFor,
	}
	o.fullDigest = digest(entries, func(c *api.HealthCheck) { c.ModifyIndex = 0 })
	o.dnsDigest = digest(entries, func(c *api.HealthCheck) {
		*c = api.HealthCheck{CheckID: c.CheckID, Status: c.Status}
	})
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

// differs reports whether DNS may answer differently now than at the last observation.
func (o *observation) differs(last *observation) bool {
	// If the query returned early with nothing new, something changed that we
	// cannot see. Either it changed back, perhaps while an answer was fetched,
	// or ACLs hide it. Older Consuls give no other sign of filtering.
	hidden := o.returnedEarly && o.index != last.index && o.fullDigest == last.fullDigest
	return o.dnsDigest != last.dnsDigest || o.index < last.index || o.filtered != last.filtered || hidden
}
