package fetch

// admit takes a slot for a query that has to wait, and reports whether there
// was one. The caller holds mu.
//
// Where queues compete, each may hold only as many slots as are still free.
// With 10,000 slots, one dead cluster stops at 5,000, and two stop at 3,333
// each. So a healthy cluster always finds room.
func (e *Engine) admit(req *Request) bool {
	queue := req.Queue
	free := req.Settings.MaxPending - e.pending
	competes := req.Settings.SeveralQueues || queue.derived
	if e.closed || free <= 0 || competes && queue.pending >= free {
		e.noteShed()
		return false
	}
	queue.pending++
	e.pending++
	return true
}

func (e *Engine) noteShed() {
	e.shed.Note(e.log, e.Now(), "shedding queries that are not cached: too many are pending (limits.pending_queries)")
}

// release gives back n of a flight's slots. The caller holds mu.
func (e *Engine) release(f *flight, n int) {
	f.slots -= n
	f.Queue.pending -= n
	e.pending -= n
}
