package upstream

import (
	"errors"
	"sync"
	"time"

	"github.com/miekg/dns"
)

// datagrams holds buffers of the largest size, because a server can overshoot
// the size that it was offered. At most one is out for each open socket.
var datagrams = sync.Pool{New: func() any { return new([dns.MaxMsgSize]byte) }}

// sendUDP asks from a socket of its own, so that the source port changes and
// the kernel drops datagrams from other addresses (RFC 5452).
func (p *Pool) sendUDP(a *attempt) error {
	c, err := p.dial(a)
	if err != nil {
		return err
	}
	defer c.Close()
	a.use(c)
	sent := time.Now()
	if _, err := c.Write(a.framed[prefixLen:]); err != nil {
		return err
	}
	buf := datagrams.Get().(*[dns.MaxMsgSize]byte)
	defer datagrams.Put(buf)
	for {
		n, err := c.Read(buf[:])
		if err != nil {
			return err
		}
		// A stray or forged datagram must not end the wait for the real one.
		if err := a.accept(buf[:n]); !errors.Is(err, errMismatch) {
			a.rtt = time.Since(sent)
			return err
		}
	}
}
