package resolver

const (
	// downFetches still go to a source that is down, in case that news is old.
	// The rest fail at once.
	downFetches = 8
	// maxParked workers wait for the next miss. Starting a goroutine and growing
	// its stack would be a tenth of a miss's cost.
	maxParked = 64
)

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
	fs, s := &r.flights, f.route.source.share()
	if s.workers >= s.maxWorkers {
		if s.first == nil {
			s.first = f
		} else {
			s.last.next = f
		}
		s.last = f
		return
	}
	s.workers++
	if last := len(fs.parked) - 1; last >= 0 {
		fs.parked[last] <- f
		fs.parked = fs.parked[:last]
		return
	}
	fs.running.Go(func() { r.work(f) })
}

func (r *Resolver) work(f *flight) {
	inbox := make(chan *flight, 1)
	for ; f != nil; f = <-inbox {
		r.fly(f)
		r.flights.assign(f.route.source.share(), inbox)
	}
}

// assign gives a worker its source's next flight, or parks it, or ends it.
func (fs *flights) assign(s *share, inbox chan *flight) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := s.first; f != nil {
		s.first, f.next = f.next, nil
		inbox <- f
		return
	}
	s.workers, s.last = s.workers-1, nil
	if fs.closed || len(fs.parked) == maxParked {
		close(inbox)
	} else {
		fs.parked = append(fs.parked, inbox)
	}
}

// close waits for the flights, and ends the workers.
func (fs *flights) close() {
	fs.mu.Lock()
	for _, inbox := range fs.parked {
		close(inbox)
	}
	fs.closed, fs.parked = true, nil
	fs.mu.Unlock()
	fs.running.Wait()
}
