package upstream

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"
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
	net.Conn
	queries  int
	lastUsed time.Time
	buf      [2048]byte
}

func (p *Pool) sendTCP(a *attempt, q *Question, framed []byte) error {
	if !a.fresh {
		if c := p.takeIdle(a.path); c != nil {
			heard, err := p.roundTrip(a, c, q, framed)
			// A pooled connection that the server closed says nothing of its health.
			if heard || errors.Is(err, os.ErrDeadlineExceeded) {
				return err
			}
		}
	}
	p.makeRoom()
	c, err := a.dial()
	if err != nil {
		return err
	}
	_, err = p.roundTrip(a, &conn{Conn: c}, q, framed)
	return err
}

// roundTrip uses c for one query, then pools or closes it.
func (p *Pool) roundTrip(a *attempt, c *conn, q *Question, framed []byte) (heard bool, err error) {
	a.use(c.Conn)
	sent := time.Now()
	packet, err := c.exchange(framed)
	a.use(nil)
	c.lastUsed = time.Now()
	if heard = err == nil || errors.Is(err, errMalformed); err == nil {
		a.rtt, err = c.lastUsed.Sub(sent), a.accept(q, framed[2:], packet)
	}
	if c.queries++; err != nil || a.fresh || c.queries == maxQueriesPerConn || !p.putIdle(a.path, c) {
		c.Close()
	}
	return heard, err
}

func (c *conn) exchange(framed []byte) ([]byte, error) {
	if _, err := c.Write(framed); err != nil {
		return nil, err
	}
	n, err := io.ReadAtLeast(c, c.buf[:], 2)
	if err != nil {
		return nil, err
	}
	size, packet := int(binary.BigEndian.Uint16(c.buf[:])), c.buf[2:n]
	if len(packet) > size {
		return nil, errMalformed
	}
	got := len(packet)
	packet = slices.Grow(packet, size-got)[:size]
	_, err = io.ReadFull(c, packet[got:])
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
