package resolver

// downFetches still go to a source that is down, in case that news is old. The
// rest fail at once.
const downFetches = 8

// share is one source's part of the work. It is guarded by flights.mu.
type share struct {
	maxWorkers int
	workers    int
	pending    int // queries
	// Flights that wait for a worker, oldest first. A goroutine for each would
	// cost a flood 8 KiB a name, and keep the readers waiting for a CPU.
	first, last *flight
}

// dispatch starts f, or queues it. Whatever is ahead of it has an earlier
// deadline, so it still ends by its own. The caller holds flights.mu.
func (r *Resolver) dispatch(f *flight) {
	s := f.route.source.share()
	switch {
	case s.workers < s.maxWorkers:
		s.workers++
		r.flights.running.Add(1)
		go r.work(s, f)
	case s.first == nil:
		s.first, s.last = f, f
	default:
		s.last.next, s.last = f, f
	}
}

func (r *Resolver) work(s *share, f *flight) {
	defer r.flights.running.Done()
	for f != nil {
		r.fly(f)
		r.flights.mu.Lock()
		if f = s.first; f != nil {
			s.first, f.next = f.next, nil
		} else {
			s.workers, s.last = s.workers-1, nil
		}
		r.flights.mu.Unlock()
	}
}
