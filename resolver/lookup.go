package resolver

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/cache"
)

// fetchTimeout leaves 100 ms of the 1.8 s within which every query is answered.
// CoreDNS gives up at 2 s.
const fetchTimeout = 1700 * time.Millisecond

// flights is the fetches in progress, and the queries that wait for them.
type flights struct {
	mu      sync.Mutex
	byHash  map[uint64]*flight
	pending int
	parked  []chan *flight // idle workers
	closed  bool
	running sync.WaitGroup
}

// flight is one fetch, which all equal misses share.
type flight struct {
	key     cache.Key
	table   *table
	route   *route
	trace   *report.Trace
	started time.Duration
	shared  atomic.Bool

	// Guarded by flights.mu.
	next    *flight // in its source's queue
	waiters []func(served)
	slots   int // taken from the bound on pending queries
	stale   *cache.Entry
	overdue *time.Timer
	late    bool // the timer has fired
}

// lookup returns what can be served at once, and whether that is a hit. If
// there is nothing, it has called wait, and will call wait's result later.
func (r *Resolver) lookup(t *table, rt *route, key *cache.Key, now time.Duration, trace *report.Trace, wait func() func(served)) (answer served, hit bool) {
	e := r.answers.Get(key)
	if trace != nil {
		traceLookup(trace, rt, key, e, now)
	}
	if e != nil && e.Fresh(now) {
		return served{entry: e}, true
	}
	ifShed := t.standIn(e, now)
	stale := ifShed
	if _, derived := rt.source.(*group); derived {
		// Its members have stale data of their own. The group's could cover an
		// NXDOMAIN that one of them has given since.
		stale = nil
	}
	if failed := r.failures.Get(key); failed != nil && failed.Fresh(now) {
		trace.Add(report.StepCache, "a fetch failed within the last second, and is not repeated yet")
		return orStale(failed, stale), false
	}

	fs := &r.flights
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.byHash[key.Hash]
	joined := f != nil && f.key.Route == key.Route && f.key.Type == key.Type && slices.Equal(f.key.Name, key.Name)
	if joined {
		f.shared.Store(true)
		trace.Add(report.StepCache, "joined a fetch that was already in flight")
	} else {
		// A flight stores its answer before it leaves the map, so one that
		// has ended since the first look is seen now.
		if latest := r.answers.Get(key); latest != e && latest != nil && latest.Fresh(now) {
			return served{entry: latest}, true
		}
		if rt.source.share().workers >= downFetches && rt.source.down() {
			return orStale(sourceDown, stale), false
		}
		if !r.admit(t, rt) {
			return orStale(overloaded, ifShed), false
		}
		f = &flight{key: *key, table: t, route: rt, trace: trace, started: now, slots: 1}
		f.key.Name = slices.Clone(key.Name)
		fs.byHash[key.Hash] = f
		r.dispatch(f)
	}
	if stale != nil && (f.late || now-f.started >= staleAfter || rt.source.down()) {
		return served{entry: stale, stale: true}, false
	}
	if len(f.waiters) > 0 { // the first waits in the flight's own slot
		if !r.admit(t, rt) {
			return orStale(overloaded, ifShed), false
		}
		f.slots++
	}
	f.waiters = append(f.waiters, wait())
	if stale != nil && f.stale == nil {
		f.stale = stale
		f.overdue = time.AfterFunc(f.started+staleAfter-now, func() { r.serveOverdue(f) })
	}
	return served{}, false
}

// fly fetches, stores and delivers one answer.
func (r *Resolver) fly(f *flight) {
	fs := &r.flights
	e := r.fetchEntry(f)
	// Those who joined after a change should not be told what was true before it.
	if !e.Current() && f.shared.Load() && r.now()-f.started < fetchTimeout/2 {
		if again := r.fetchEntry(f); !failed(again) {
			e = again
		}
	}
	if e.Stale || failed(e) {
		r.failures.Put(f.key.Hash, e)
	} else {
		r.answers.Put(f.key.Hash, e)
	}

	fs.mu.Lock()
	if fs.byHash[f.key.Hash] == f {
		delete(fs.byHash, f.key.Hash)
	}
	if f.overdue != nil {
		f.overdue.Stop()
	}
	waiters, answer := f.waiters, orStale(e, f.stale)
	f.waiters = nil
	r.release(f, f.slots)
	fs.mu.Unlock()

	for _, waiter := range waiters {
		waiter(answer)
	}
}
