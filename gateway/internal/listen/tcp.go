package listen

import (
	"bufio"
	"encoding/binary"
	"io"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zoneferry/zoneferry/internal/rawio"
)

const (
	// flushAt bounds the replies gathered for one write.
	flushAt = 16 << 10
	// maxPending queries of one connection may wait for their answers. Beyond
	// that it is not read, and TCP pushes back on the client.
	maxPending = 256
	// maxQueued bounds the bytes, over all connections, of replies that wait
	// for slow clients.
	maxQueued = 32 << 20
	// Once maxQueued is exceeded, a connection that has more than
	// slowClientBytes waiting is closed.
	slowClientBytes = 4 << 10
	// lingerFor is how long a closing connection waits for the client's FIN.
	// Closing with unread data would reset it, and destroy replies in transit.
	lingerFor = 500 * time.Millisecond
)

// conn is one client's connection. Its goroutine answers hits in order, and
// writes them when it has read all that there is. Answers that come later are
// written as they come (RFC 7766 6.2.1.1).
type conn struct {
	*rawio.Conn
	s       *Server
	active  atomic.Int64 // the sweeper's tick at the last sign of life
	asked   atomic.Bool
	writing sync.Mutex

	mu       sync.Mutex
	written  sync.Cond // signalled when pending falls
	pending  int       // replies not yet written
	queue    []byte    // late replies, framed
	queued   int       // how many replies are in queue
	flushing bool
}

func (c *conn) serve() {
	defer c.finish()
	r := bufio.NewReaderSize(c.Conn, 2+maxQuery)
	client := remoteIP(c)
	if c.s.options.Load().trusts(client) {
		var err error
		client, err = readProxy(r, client)
		if err != nil {
			return
		}
	}
	answer := c.s.open(true, c.later)
	var out []byte
	for {
		var err error
		out, err = c.answerNext(r, out, answer, client)
		if err == nil && len(out) < flushAt && hasWholeMessage(r) {
			continue
		}
		if !c.write(out) || err != nil {
			return
		}
		out = out[:0]
		if cap(out) > 2*flushAt {
			out = nil
		}
		if c.s.draining.Load() && r.Buffered() == 0 {
			return
		}
	}
}

// hasWholeMessage reports whether the next message can be had without waiting.
func hasWholeMessage(r *bufio.Reader) bool {
	if r.Buffered() < 2 {
		return false
	}
	prefix, _ := r.Peek(2)
	return r.Buffered() >= 2+int(binary.BigEndian.Uint16(prefix))
}

// answerNext reads one message and appends its framed reply, if it has one now.
func (c *conn) answerNext(r *bufio.Reader, out []byte, answer Answer, client netip.Addr) ([]byte, error) {
	prefix, err := r.Peek(2)
	if err != nil {
		return out, err
	}
	size := int(binary.BigEndian.Uint16(prefix))
	framed, err := r.Peek(2 + min(size, maxQuery))
	if err != nil {
		return out, err
	}
	start := len(out)
	out = answer(append(out, 0, 0), framed[2:], client, false)
	replySize := len(out) - start - 2
	if replySize > 0 {
		binary.BigEndian.PutUint16(out[start:], uint16(replySize))
	} else {
		out = out[:start]
		if c.pendingAtLeast(maxPending) {
			c.write(out) // A failure shows in the next read.
			out = out[:0]
			c.waitUntilPendingAtMost(maxPending - 1)
		}
	}
	_, err = r.Discard(2 + size)
	return out, err
}

// write needs no deadline: a client that stops reading shows no sign of life,
// and the sweeper closes it.
func (c *conn) write(replies []byte) bool {
	if len(replies) == 0 {
		return true
	}
	c.writing.Lock()
	_, err := c.Write(replies)
	c.writing.Unlock()
	c.touch()
	return err == nil
}

func (c *conn) touch() {
	c.active.Store(c.s.conns.tick.Load())
	if !c.asked.Load() {
		c.asked.Store(true)
	}
}

func (c *conn) later() func([]byte) {
	c.touch()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending++
	return c.enqueue
}

// enqueue must not block: one fetch delivers to many clients.
func (c *conn) enqueue(reply []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queued++
	if len(c.queue) > slowClientBytes && c.s.conns.queuedBytes.Load() > maxQueued {
		c.Close()
	} else {
		c.queue = append(binary.BigEndian.AppendUint16(c.queue, uint16(len(reply))), reply...)
		c.s.conns.queuedBytes.Add(int64(2 + len(reply)))
	}
	if !c.flushing {
		c.flushing = true
		go c.flush() // finish waits for it, through pending
	}
}

func (c *conn) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.queued > 0 {
		replies := c.queue
		n := c.queued
		c.queue = nil
		c.queued = 0
		c.mu.Unlock()
		if !c.write(replies) {
			c.Close()
		}
		c.s.conns.queuedBytes.Add(-int64(len(replies)))
		c.mu.Lock()
		c.pending -= n
		c.written.Signal()
	}
	c.flushing = false
}

func (c *conn) pendingAtLeast(n int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pending >= n
}

func (c *conn) waitUntilPendingAtMost(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.pending > n {
		c.written.Wait()
	}
}

// finish sends the pending replies, even to a client that has closed its own side.
func (c *conn) finish() {
	c.waitUntilPendingAtMost(0)
	if c.CloseWrite() == nil && c.SetReadDeadline(time.Now().Add(lingerFor)) == nil {
		_, _ = io.Copy(io.Discard, c.TCPConn)
	}
	c.Close()
	c.s.conns.remove(c)
}
