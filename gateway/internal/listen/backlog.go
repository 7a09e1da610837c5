package listen

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxBacklog bounds the replies that clients have not yet taken, over all
	// connections, in the process and the kernel together.
	maxBacklog = 12 << 20
	// From measureAt on, one goroutine measures the backlog while the rest go on.
	measureAt = 11 << 20
	// trimTo leaves room for many replies before the next measurement.
	trimTo = 8 << 20
	// A connection that is at most smallBacklog behind is neither counted nor reset.
	smallBacklog = 4 << 10
	// A client's kernel takes about 128 KiB whether or not the client reads. One
	// that has taken more than provesReading has been reading.
	provesReading = 256 << 10
	// maxRendering large replies may be made at once.
	maxRendering = 32
)

// largeBuffer holds a large reply. These are reused, or the garbage that a
// flood leaves would outweigh the backlog.
type largeBuffer [64 << 10]byte

func (b *backlog) getBuffer() []byte {
	if buffer, ok := b.buffers.Get().(*largeBuffer); ok {
		return buffer[:0]
	}
	return new(largeBuffer)[:0]
}

// putBuffer ignores a buffer of any other size.
func (b *backlog) putBuffer(buffer []byte) {
	if cap(buffer) == len(largeBuffer{}) {
		b.buffers.Put((*largeBuffer)(buffer[:cap(buffer)]))
	}
}

// backlog counts the replies that clients have not yet taken. Asking the kernel
// costs system calls, so each reply is assumed to be waiting until the sum
// reaches measureAt. Only then is the true figure measured.
type backlog struct {
	estimate  atomic.Int64
	measuring sync.Mutex
	// rendering has a place for each connection that may be making a large
	// reply. Without it, thousands could find room at once, and then all use it.
	rendering chan struct{}
	buffers   sync.Pool // of *largeBuffer
}

// progress is what the kernel knows of how a client takes its replies.
type progress struct {
	stalled   bool // its window is closed, or it has stopped acknowledging
	delivered uint64
	sinceSent time.Duration
}

// laggard is a connection that is more than smallBacklog behind.
type laggard struct {
	conn *conn
	size int64
	progress
	rank int // the lowest is reset first
}

// charge counts n bytes of replies. The caller takes them off c.buffered once
// they have left the process.
func (c *conn) charge(n int) {
	c.buffered.Add(int64(n))
	c.backlog.Add(int64(n))
	c.s.backlog.estimate.Add(int64(n))
}

// makeRoom is called before a reply takes up memory. It never waits for a client.
func (s *Server) makeRoom() {
	b := &s.backlog
	switch estimate := b.estimate.Load(); {
	case estimate < measureAt:
		return
	case estimate >= maxBacklog:
		b.measuring.Lock()
	case !b.measuring.TryLock():
		return
	}
	defer b.measuring.Unlock()
	if estimate := b.estimate.Load(); estimate >= measureAt {
		b.estimate.Add(s.trimBacklog() - estimate)
	}
}

// trimBacklog resets connections until the backlog is within trimTo, and returns
// what is left.
func (s *Server) trimBacklog() (total int64) {
	s.conns.mu.Lock()
	conns := slices.Collect(maps.Keys(s.conns.all))
	s.conns.mu.Unlock()

	var laggards []laggard
	for _, c := range conns {
		if size := c.measureBacklog(); size > smallBacklog {
			laggards = append(laggards, laggard{conn: c, size: size})
			total += size
		}
	}
	if total <= trimTo {
		return total
	}
	for i := range laggards {
		l := &laggards[i]
		l.progress = l.conn.progress()
		l.rank = rank(l.conn.allowed.Load(), l.progress)
	}
	slices.SortFunc(laggards, func(a, b laggard) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(b.sinceSent, a.sinceSent))
	})
	for _, l := range laggards {
		if total <= trimTo {
			break
		}
		l.conn.reset()
		total -= l.size
	}
	s.conns.mu.Lock()
	defer s.conns.mu.Unlock()
	if s.conns.resetWarning.due(s.conns.tick.Load()) {
		s.log.Warn("resetting TCP connections whose clients do not read their replies")
	}
	return total
}

// rank orders clients by the evidence that they will take their replies.
func rank(allowed bool, p progress) int {
	switch {
	case !allowed:
		return 0
	case p.delivered > provesReading:
		return 3
	case p.stalled:
		return 1
	default:
		return 2
	}
}

// measureBacklog replaces the connection's estimate with the true figure, unless
// the estimate is small.
func (c *conn) measureBacklog() int64 {
	estimate := c.backlog.Load()
	if estimate <= smallBacklog || c.abandoned.Load() {
		return 0
	}
	size := c.buffered.Load() + c.sendQueue()
	c.backlog.Add(size - estimate)
	return size
}

// reset closes the connection and frees its send queue. After an orderly close,
// the kernel would keep the queue for a client that is not reading.
func (c *conn) reset() {
	c.abandoned.Store(true)
	_ = c.SetLinger(0) // It fails only if the connection has closed already.
	c.Close()
	c.discardQueue()
}

// drop closes the connection now, in an orderly way if the client has taken everything.
func (c *conn) drop() {
	if c.sendQueue() > 0 {
		c.reset()
	} else {
		c.Close()
	}
}

// awaitDelivery keeps the connection open while the kernel holds replies for it,
// so that they are still counted. The sweeper ends the wait for a client that
// never takes them.
func (c *conn) awaitDelivery() {
	const fin = 1 // The kernel counts it as a byte.
	for pause := 10 * time.Millisecond; c.sendQueue() > fin; pause = min(2*pause, sweepEvery) {
		select {
		case <-time.After(pause):
		case <-c.s.stop:
			return
		}
	}
}
