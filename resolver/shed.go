package resolver

// admit takes a slot for a query that has to wait. Beside other sources, one
// may never hold more slots than it leaves free: a dead cluster gets half at
// most, two get a third each, and a healthy one always finds room. The caller
// holds flights.mu.
func (r *Resolver) admit(t *table, rt *route) bool {
	own, free := rt.source.share(), t.MaxPending-r.flights.pending
	if free <= 0 || t.sources > 1 && own.pending >= free {
		r.stats.shed.note(r, "shedding queries that are not cached: too many are pending (limits.pending_queries)")
		return false
	}
	own.pending++
	r.flights.pending++
	return true
}

// release gives back n of f's slots. The caller holds flights.mu.
func (r *Resolver) release(f *flight, n int) {
	f.slots -= n
	f.route.source.share().pending -= n
	r.flights.pending -= n
}
