package resolver

import (
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/resolver/internal/cache"
)

const (
	maxStripes = 64
	keptMarks  = 64
	// rcodes is NOERROR to REFUSED, then BADVERS, padded to a cache line.
	rcodes      = 8
	badVersSlot = 6
	// episodeGap is the calm after which trouble is news again.
	episodeGap = 30 * time.Second
)

// waitBounds are the histogram's. They bracket the hedge, the wait for TCP,
// the stale answer and the deadline.
var waitBounds = [...]time.Duration{
	100 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 10 * time.Millisecond,
	25 * time.Millisecond, 50 * time.Millisecond, 150 * time.Millisecond, 450 * time.Millisecond, time.Second, 2 * time.Second,
}

// stats is the counters. Those that a hit touches are striped, so that readers
// on different CPUs write to different cache lines.
type stats struct {
	stripes []stripe
	next    atomic.Uint32

	waits  [len(waitBounds) + 1]atomic.Uint64
	waited atomic.Int64

	unrouted, reverse   *replyCounts
	shed, loops, panics trouble

	marks  [keptMarks]atomic.Uint64
	marked atomic.Uint32
}

// stripe counts each reply as a hit, as another that went at once, or in waits.
type stripe struct {
	atOnce, hits, misses, stale, partial, truncated atomic.Uint64
	_                                               [80]byte
}

type replyStripe [transports][rcodes]atomic.Uint64

// replyCounts counts one zone's replies. A zone that is never asked costs a pointer.
type replyCounts struct {
	stripes atomic.Pointer[[]replyStripe]
}

// trouble counts something that should be rare, and logs when it begins.
type trouble struct {
	count atomic.Uint64
	last  atomic.Int64
}

func newStats() *stats {
	return &stats{
		stripes:  make([]stripe, min(2*runtime.GOMAXPROCS(0), maxStripes)),
		unrouted: new(replyCounts), reverse: new(replyCounts),
	}
}

func (s *stats) nextStripe() int { return int(s.next.Add(1) % uint32(len(s.stripes))) }

func (t *trouble) note(r *Resolver, message string) {
	now := int64(r.now())
	if last := t.last.Swap(now); t.count.Add(1) == 1 || now-last > int64(episodeGap) {
		r.log.Warn(message)
	}
}

func (a *asker) count(e *cache.Entry, stale, short bool, waited time.Duration) {
	s := a.r.stats
	replies := s.unrouted
	if a.route != nil {
		replies = a.route.replies
	}
	stripes := replies.stripes.Load()
	if stripes == nil {
		first := make([]replyStripe, len(s.stripes))
		replies.stripes.CompareAndSwap(nil, &first)
		stripes = replies.stripes.Load()
	}
	(*stripes)[a.stripe][a.transport][min(e.Rcode, badVersSlot)].Add(1)

	counts := &s.stripes[a.stripe]
	if a.hit {
		counts.hits.Add(1)
	} else if waited == 0 {
		counts.atOnce.Add(1)
	} else {
		bucket, _ := slices.BinarySearch(waitBounds[:], waited)
		s.waits[bucket].Add(1)
		s.waited.Add(int64(waited))
	}
	if stale {
		counts.stale.Add(1)
	}
	if short {
		counts.truncated.Add(1)
	}
	if e.Note != nil && e.Rcode == dns.RcodeSuccess {
		counts.partial.Add(1)
	}
}
