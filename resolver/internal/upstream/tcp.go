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
	// Servers built on miekg/dns close a connection after 128 queries, and some
	// proxies after 5 idle seconds. Closing it first saves a failed send.
	maxQueriesPerConn = 127
	maxIdle           = 4 * time.Second
)

// stream is a TCP connection, with the two methods that rawio adds.
type stream interface {
	net.Conn
	// Ask writes request, and reads the start of the reply.
	Ask(request, reply []byte) (int, error)
	// Unsent reports whether Ask failed before it wrote the request.
	Unsent() bool
}

// conn is a connection that can be pooled. It carries one query at a time,
// because many servers answer in order, and a slow query would hold up the rest.
type conn struct {
	stream
	queries  int
	lastUsed time.Time // while a query is out, when it was sent
	got      int       // bytes of the reply in buf
	err      error     // of the write or the first read
	buf      [2048]byte
}

// tryPooled sends a's query on a pooled connection, if there is one, and waits
// for the reply until waitUntil. It reports whether the whole reply is in, so
// that [Pool.send] will not block. Most misses end here, with no goroutine,
// channel or timer of their own.
func (p *Pool) tryPooled(a *attempt, waitUntil time.Time) bool {
	c := p.takeIdle(a.path)
	if c == nil {
		return false
	}
	a.pooled = c
	_ = c.SetReadDeadline(waitUntil) // if it is closed, the write will say so
	c.ask(a.framed)
	if errors.Is(c.err, os.ErrDeadlineExceeded) {
		c.err = nil     // the attempt goes on waiting, in a goroutine
		if c.Unsent() { // the process stalled past the deadline before it wrote
			c.err = io.ErrShortWrite
		}
	}
	return c.err == nil && c.got >= prefixLen && c.got >= prefixLen+c.replySize()
}

// sendTCP asks on a pooled connection if it may, and otherwise on a new one.
func (p *Pool) sendTCP(a *attempt) error {
	if a.pooled == nil && !a.fresh {
		a.pooled = p.takeIdle(a.path)
		if a.pooled != nil {
			a.use(a.pooled)
			a.pooled.ask(a.framed)
		}
	}
	if a.pooled != nil {
		replied, err := p.finish(a, a.pooled)
		if replied || errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		// The server closed the idle connection, which is no fault. Dial again.
	}
	p.makeRoom()
	dialled, err := p.dial(a)
	if err != nil {
		return err
	}
	c := &conn{stream: dialled.(stream)}
	a.use(c)
	c.ask(a.framed)
	_, err = p.finish(a, c)
	return err
}

func (c *conn) ask(framed []byte) {
	c.lastUsed = time.Now()
	c.got, c.err = c.Ask(framed, c.buf[:])
}

func (c *conn) replySize() int { return int(binary.BigEndian.Uint16(c.buf[:])) }

// finish reads the rest of the reply, then pools or closes c. It reports
// whether the server replied, even if badly.
func (p *Pool) finish(a *attempt, c *conn) (replied bool, err error) {
	packet, err := c.readRest(a)
	a.use(nil)
	sent := c.lastUsed
	c.lastUsed = time.Now()
	c.queries++
	replied = err == nil || errors.Is(err, errMalformed)
	if err == nil {
		a.rtt = c.lastUsed.Sub(sent)
		err = a.accept(packet)
	}
	reusable := err == nil && !a.fresh && c.queries < maxQueriesPerConn
	if !reusable || !p.putIdle(a.path, c) {
		c.Close()
	}
	return replied, err
}

// readRest returns the reply whose start ask has read, without its prefix.
func (c *conn) readRest(a *attempt) ([]byte, error) {
	if c.err == nil && c.got < prefixLen {
		a.use(c)
		var n int
		n, c.err = io.ReadAtLeast(c, c.buf[c.got:], prefixLen-c.got)
		c.got += n
	}
	if c.err != nil {
		return nil, c.err
	}
	size := c.replySize()
	packet := c.buf[prefixLen:c.got]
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
