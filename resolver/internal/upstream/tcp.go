package upstream

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/zoneferry/zoneferry/internal/rawio"
)

const (
	// Consul closes a connection after 128 queries, and its dataplane proxy
	// after 5 idle seconds. Leaving first saves a failed send.
	maxQueriesPerConn = 127
	maxIdle           = 4 * time.Second
)

// conn is a pooled connection. It carries one query at a time, because Consul
// serves a connection serially and a slow query would hold up the rest.
type conn struct {
	*rawio.Conn
	queries  int
	lastUsed time.Time // while a query is out, when it was sent
	got      int       // bytes of the reply in buf
	err      error     // of the write or the first read
	buf      [2048]byte
}

// begin sends a's query on a pooled connection, if there is one, and waits
// until patience for the reply. It reports whether the whole reply is in, so
// that [Pool.send] will not block. Most misses end here, with no goroutine,
// channel or timer of their own.
func (p *Pool) begin(a *attempt, patience time.Time) bool {
	if a.pooled = p.takeIdle(a.path); a.pooled == nil {
		return false
	}
	c := a.pooled
	_ = c.SetReadDeadline(patience) // if it is closed, the write will say so
	if c.ask(a.framed); errors.Is(c.err, os.ErrDeadlineExceeded) {
		if c.err = nil; c.Unsent() { // we were held up past the deadline before writing
			c.err = io.ErrShortWrite
		}
	}
	return c.err == nil && c.got >= 2 && c.got >= 2+int(binary.BigEndian.Uint16(c.buf[:]))
}

func (p *Pool) sendTCP(a *attempt) error {
	if a.pooled == nil && !a.fresh {
		if a.pooled = p.takeIdle(a.path); a.pooled != nil {
			a.use(a.pooled)
			a.pooled.ask(a.framed)
		}
	}
	if a.pooled != nil {
		// A pooled connection that the server closed says nothing of its health.
		if heard, err := p.finish(a, a.pooled); heard || errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	p.makeRoom()
	dialled, err := a.dial()
	if err != nil {
		return err
	}
	c := &conn{Conn: rawio.New(dialled.(*net.TCPConn))}
	a.use(c)
	c.ask(a.framed)
	_, err = p.finish(a, c)
	return err
}

func (c *conn) ask(framed []byte) {
	c.lastUsed = time.Now()
	c.got, c.err = c.Ask(framed, c.buf[:])
}

// finish reads the rest of the reply, then pools or closes c.
func (p *Pool) finish(a *attempt, c *conn) (heard bool, err error) {
	packet, err := c.rest(a)
	a.use(nil)
	sent := c.lastUsed
	c.lastUsed = time.Now()
	if heard = err == nil || errors.Is(err, errMalformed); err == nil {
		a.rtt, err = c.lastUsed.Sub(sent), a.accept(packet)
	}
	if c.queries++; err != nil || a.fresh || c.queries == maxQueriesPerConn || !p.putIdle(a.path, c) {
		c.Close()
	}
	return heard, err
}

func (c *conn) rest(a *attempt) ([]byte, error) {
	if c.err == nil && c.got < 2 {
		a.use(c)
		var n int
		n, c.err = io.ReadAtLeast(c, c.buf[c.got:], 2-c.got)
		c.got += n
	}
	if c.err != nil {
		return nil, c.err
	}
	size, packet := int(binary.BigEndian.Uint16(c.buf[:])), c.buf[2:c.got]
	got := len(packet)
	if got > size {
		return nil, errMalformed
	}
	if got == size {
		return packet, nil
	}
	a.use(c)
	packet = slices.Grow(packet, size-got)[:size]
	_, err := io.ReadFull(c, packet[got:])
	return packet, err
}

// takeIdle returns the connection used last, so that the rest can age out.
func (p *Pool) takeIdle(path *path) *conn {
	path.mu.Lock()
	defer path.mu.Unlock()
	last := len(path.idle) - 1
	if last < 0 {
		return nil
	}
	c := path.idle[last]
	path.idle = slices.Delete(path.idle, last, last+1)
	p.idle.Add(-1)
	return c
}

func (p *Pool) putIdle(path *path, c *conn) bool {
	path.mu.Lock()
	defer path.mu.Unlock()
	if path.closed {
		return false
	}
	path.idle = append(path.idle, c)
	p.idle.Add(1)
	return true
}

// makeRoom closes an idle connection if a new one would pass the bound.
func (p *Pool) makeRoom() {
	if p.busy.Load()+p.idle.Load() <= maxSockets {
		return
	}
	for _, s := range *p.servers.Load() {
		for _, path := range s.paths {
			if c := p.takeIdle(path); c != nil {
				c.Close()
				return
			}
		}
	}
}

// closeIdle closes the connections that have idled too long or lead to a path
// that is down, or when final, all of them for good.
func (p *Pool) closeIdle(path *path, final bool) {
	path.mu.Lock()
	defer path.mu.Unlock()
	path.closed = final
	path.idle = slices.DeleteFunc(path.idle, func(c *conn) bool {
		if !final && !path.down.Load() && time.Since(c.lastUsed) < maxIdle-probeEvery {
			return false
		}
		c.Close()
		p.idle.Add(-1)
		return true
	})
}
