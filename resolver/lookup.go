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

	// Room for the usual name and the usual one waiter.
	name  [64]byte
	first [1]func(served)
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
	return r.miss(key, &missed{table: t, route: rt, old: e, now: now, trace: trace}, wait)
}

// missed is a look-up that found nothing fresh. Its key travels apart, since in
// here it would escape to the heap, on hits too.
type missed struct {
	table *table
	route *route
	old   *cache.Entry // what it found, if anything
	now   time.Duration
	trace *report.Trace
}

// standIns returns the stale data to serve if the fetch fails, and if it is shed.
func (m *missed) standIns() (ifFailed, ifShed *cache.Entry) {
	ifShed = m.table.standIn(m.old, m.now)
	if _, derived := m.route.source.(*group); derived {
		// Its members have stale data of their own. The group's could cover an
		// NXDOMAIN that one of them has given since.
		return nil, ifShed
	}
	return ifShed, ifShed
}

// miss is the rest of [Resolver.lookup]: it joins a flight, or starts one.
func (r *Resolver) miss(key *cache.Key, m *missed, wait func() func(served)) (answer served, hit bool) {
	source := m.route.source
	stale, ifShed := m.standIns()
	if failure := r.failures.Get(key); failure != nil && failure.Fresh(m.now) {
		m.trace.Add(report.StepCache, "a fetch failed within the last second, and is not repeated yet")
		return orStale(failure, stale), false
	}

	fs := &r.flights
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.byHash[key.Hash]
	if f != nil && f.key.Route == key.Route && f.key.Type == key.Type && slices.Equal(f.key.Name, key.Name) {
		f.shared.Store(true)
		m.trace.Add(report.StepCache, "joined a fetch that was already in flight")
	} else {
		// A flight stores its answer before it leaves the map, so one that
		// has ended since the first look is seen now.
		if latest := r.answers.Get(key); latest != m.old && latest != nil && latest.Fresh(m.now) {
			return served{entry: latest}, true
		}
		if source.share().workers >= downFetches && source.down() {
			return orStale(sourceDown, stale), false
		}
		if !r.admit(m.table, m.route) {
			return orStale(overloaded, ifShed), false
		}
		f = r.launch(key, m)
	}
	// The timer may have fired since now was read, and will not again.
	if stale != nil && (f.late || m.now-f.started >= staleAfter || source.down()) {
		return served{entry: stale, stale: true}, false
	}
	if len(f.waiters) > 0 { // the first waits in the flight's own slot
		if !r.admit(m.table, m.route) {
			return orStale(overloaded, ifShed), false
		}
		f.slots++
	}
	f.waiters = append(f.waiters, wait())
	if stale != nil && f.stale == nil {
		f.stale = stale
		f.overdue = time.AfterFunc(f.started+staleAfter-m.now, func() { r.serveOverdue(f) })
	}
	return served{}, false
}

// launch starts a flight in a slot that has been admitted. The caller holds
// flights.mu.
func (r *Resolver) launch(key *cache.Key, m *missed) *flight {
	f := &flight{table: m.table, route: m.route, trace: m.trace, started: m.now, slots: 1}
	f.waiters = f.first[:0]
	f.key = cache.Key{Name: append(f.name[:0], key.Name...), Hash: key.Hash, Route: key.Route, Type: key.Type}
	r.flights.byHash[key.Hash] = f
	r.dispatch(f)
	return f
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
