package listen

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/zoneferry/zoneferry/internal/rawio"
)

const (
	sweepEvery = time.Second
	// idleTicks is above the 10 s for which CoreDNS pools a connection, so that
	// it closes first. A client that has never asked gets less.
	idleTicks  = 30
	firstTicks = 10
	// evictionSample connections are compared to find an idle one.
	evictionSample = 64
	// finishWithin covers the slowest answer and its write.
	finishWithin = 2500 * time.Millisecond
)

// connections is the open connections. Time is counted in ticks, which spares
// every read a deadline.
type connections struct {
	tick        atomic.Int64
	queuedBytes atomic.Int64

	mu        sync.Mutex
	all       map[*conn]struct{}
	finishing bool
	evicted   uint64
	evictedAt int64
}

func (s *Server) accept(listener net.Listener) {
	for {
		accepted, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
				s.conns.mu.Lock()
				s.evict("the limit on open files")
				s.conns.mu.Unlock()
			}
			time.Sleep(5 * time.Millisecond)
			continue
		}
		c := &conn{Conn: rawio.New(accepted.(*net.TCPConn)), s: s}
		c.written.L = &c.mu
		c.active.Store(s.conns.tick.Load())
		if s.admit(c) {
			s.readers.Go(c.serve)
		} else {
			c.Close()
		}
	}
}

// admit makes room for c. A new connection is always admitted, because idle
// ones could otherwise lock every client out.
func (s *Server) admit(c *conn) bool {
	s.conns.mu.Lock()
	defer s.conns.mu.Unlock()
	if s.conns.finishing {
		return false
	}
	for len(s.conns.all) >= max(s.options.Load().MaxConnections, 1) {
		s.evict("limits.tcp_connections")
	}
	s.conns.all[c] = struct{}{}
	return true
}

// evict takes a random sample of the connections, and closes the one that is
// nearest to timing out. The caller holds conns.mu.
func (s *Server) evict(limit string) {
	cs := &s.conns
	var victim *conn
	seen := 0
	for c := range cs.all {
		if victim == nil || c.expires() < victim.expires() {
			victim = c
		}
		seen++
		if seen == evictionSample {
			break
		}
	}
	if victim == nil {
		return
	}
	delete(cs.all, victim)
	victim.Close()
	now := cs.tick.Load()
	cs.evicted++
	if cs.evicted == 1 || now-cs.evictedAt > idleTicks {
		s.log.Warn("closing idle TCP connections to make room for new ones", "reached", limit)
	}
	cs.evictedAt = now
}

func (c *conn) expires() int64 {
	if c.asked.Load() {
		return c.active.Load() + idleTicks
	}
	return c.active.Load() + firstTicks
}

func (cs *connections) remove(c *conn) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	delete(cs.all, c)
}

// sweep closes connections that have completed neither a query nor a write for
// too long. Part of a query does not count, or a client could keep a
// connection for ever by sending one byte at a time.
func (s *Server) sweep() {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.conns.closeExpired(s.conns.tick.Add(1))
		case <-s.stop:
			return
		}
	}
}

func (cs *connections) closeExpired(now int64) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for c := range cs.all {
		if now > c.expires() {
			c.Close()
		}
	}
}

// finishAll ends each connection once it has answered what is on its way.
func (cs *connections) finishAll() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.finishing = true
	for c := range cs.all {
		// Either fails only on a connection that has closed already.
		_ = c.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
		_ = c.SetWriteDeadline(time.Now().Add(finishWithin))
	}
}
