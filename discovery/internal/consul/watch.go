package consul

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/zoneferry/zoneferry/internal/backoff"
)

const (
	// restAfterChange spares Consul when a service flaps. Answers are kept only
	// briefly just after a change, so it does no harm to hear of the next late.
	restAfterChange = settle / 2
	// restAfterNoise follows a result that DNS would not show, such as a check's
	// new output.
	restAfterNoise = 20 * time.Millisecond

	firstWatchBackoff = time.Second
	maxWatchBackoff   = 30 * time.Second // for one service whose watch fails
	maxPause          = 20 * time.Second // for all new watches
)

// runWatch follows one service until it fails or is no longer wanted. The next
// watch begins again with no index, since Consul may have restarted.
func (sc *scheduler) runWatch(ctx context.Context, s *service) {
	var last *observation
	for {
		o, err := observe(ctx, sc.client, s.key, last, false)
		if err != nil {
			sc.watchEnded(ctx, s, err)
			return
		}
		rest := sc.record(ctx, s, last, o)
		backoff.Sleep(ctx, rest)
		o.entries = nil // Only the digests are needed from here on.
		last = o
	}
}

// record acts on an observation, and returns how long to rest.
func (sc *scheduler) record(ctx context.Context, s *service, last, o *observation) time.Duration {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if ctx.Err() != nil {
		return 0
	}
	s.filtered = o.filtered
	s.hasAlias = slices.ContainsFunc(o.entries, hasHostName)
	if last == nil {
		// Answers fetched before the watch began may be out of date.
		s.liveSince = time.Now()
		s.topic.Bump()
		return 0
	}
	s.retry.Reset()
	if !o.differs(last) {
		return restAfterNoise
	}
	sc.changes++
	s.changedAt = time.Now()
	s.topic.Bump()
	return restAfterChange
}

func (sc *scheduler) watchEnded(ctx context.Context, s *service, err error) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	sc.running--
	if ctx.Err() != nil {
		return
	}
	sc.log.Debug("a watch ended", "service", s.key.name, "problem", describe(err))
	sc.unwatch(s)
	now := time.Now()
	s.retryAt = now.Add(s.retry.Next(firstWatchBackoff, maxWatchBackoff))

	// A 429 or a closed connection means that we have too many watches. It says
	// nothing about this service, so all new watches pause.
	status := statusOf(err)
	turnedAway := status == 0 || status == http.StatusTooManyRequests
	if !turnedAway || !now.After(sc.pausedUntil) {
		return
	}
	if now.Sub(sc.pausedUntil) > maxWatchBackoff {
		sc.pause.Reset()
		sc.log.Warn("Consul ended or turned away a watch; backing off",
			"problem", describe(err), "watches", len(sc.watched))
	}
	sc.pausedUntil = now.Add(sc.pause.Next(firstWatchBackoff, maxPause))
}
