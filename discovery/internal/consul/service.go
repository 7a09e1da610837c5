package consul

import (
	"context"
	"math"
	"time"

	"github.com/zoneferry/zoneferry/internal/backoff"
	"github.com/zoneferry/zoneferry/internal/lease"
)

const (
	// settle is how long after a change a follower's DNS may still show the old
	// state. About 100 ms has been measured.
	settle = time.Second
	// A service is worth a watch once it is asked for twice within
	// secondAskWithin. Demand is averaged over the same time.
	secondAskWithin = 10 * time.Second
	// unusedFor is how long a watch goes on after the last query for it.
	unusedFor = time.Minute
	// forgetAfter is how long a name is remembered after the last query for it.
	forgetAfter = 10 * time.Minute
)

// service is a service that clients have asked for. Every field but topic is
// guarded by scheduler.mu.
type service struct {
	key   key
	topic lease.Topic

	demand    float64 // recent queries, decayed over time
	lastAsk   time.Time
	trackedAt time.Time // when the last fetch began; its reply may not be counted yet
	wanted    bool      // it is asked for often enough to be watched

	cancel    context.CancelFunc
	liveSince time.Time // zero until the watch's first result
	changedAt time.Time
	filtered  bool // ACLs hide some of its instances
	hasAlias  bool // the address of some instance is a host name
	retry     backoff.Backoff
	retryAt   time.Time
}

// covered reports whether the watch would hear of any change to an answer.
//
// A new watch does not count for its first moments. It would not report a
// change made just before it began, and DNS may not show that change yet. An
// alias is never covered, as the watch does not see what the alias leads to.
func (s *service) covered() bool {
	if s.liveSince.IsZero() || s.filtered || s.hasAlias {
		return false
	}
	return time.Since(s.liveSince) >= settle
}

// updateDemand counts the queries since the last tick.
func (s *service) updateDemand(now time.Time) {
	asks := s.topic.TakeAsks()
	decay := math.Exp(-float64(tick) / float64(secondAskWithin))
	s.demand = s.demand*decay + float64(asks)
	// We cannot see the hits in a peer's cache. A peer that holds a lease counts
	// as one query a second, which is what it would send without the lease.
	holders := s.topic.Holders(now)
	s.demand += float64(holders) * tick.Seconds()

	sinceLastAsk := now.Sub(s.lastAsk)
	switch {
	case asks > 0 || holders > 0:
		if asks > 1 || sinceLastAsk <= secondAskWithin {
			s.wanted = true
		}
		s.lastAsk = now
	case sinceLastAsk > unusedFor:
		s.wanted = false
	}
}

// abandoned reports whether the service has been unused for so long that its
// demand need not be counted.
func (s *service) abandoned(now time.Time) bool {
	return now.Sub(s.lastAsk) > forgetAfter && now.Sub(s.trackedAt) > forgetAfter
}
