package resolver

import (
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/cache"
)

const (
	// staleAfter is how long a refresh may take before old data is better than
	// waiting. RFC 8767 suggests 1.8 s, but there is another cache in front of
	// us, and pods with short timeouts in front of that.
	staleAfter = 500 * time.Millisecond
	staleTTL   = 5
)

// standIn returns e if it may be served in place of a failed refresh, else nil.
// NXDOMAIN never may: for a client it is as bad as the failure, and harder to
// tell from the truth.
func (t *table) standIn(e *cache.Entry, now time.Duration) *cache.Entry {
	if e == nil || e.Rcode != dns.RcodeSuccess || t.Stale == 0 || now >= e.Expires+t.Stale {
		return nil
	}
	return e
}

func failed(e *cache.Entry) bool { return e.Rcode == dns.RcodeServerFailure }

// orStale serves e, unless it is a failure and there is stale data.
func orStale(e, stale *cache.Entry) served {
	if failed(e) && stale != nil {
		return served{entry: stale, stale: true}
	}
	return served{entry: e}
}

// serveOverdue gives stale data to those who wait for f. The fetch goes on.
func (r *Resolver) serveOverdue(f *flight) {
	r.flights.mu.Lock()
	waiters := f.waiters
	f.waiters, f.late = nil, true
	r.release(f, max(f.slots-1, 0))
	r.flights.mu.Unlock()
	for _, waiter := range waiters {
		f.trace.Add(report.StepCache, "the refresh is overdue; serving the stale answer")
		waiter(served{entry: f.stale, stale: true})
	}
}
