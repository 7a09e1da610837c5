package upstream

import (
	"errors"
	"sync"
	"time"

	"github.com/miekg/dns"
)

// datagrams holds buffers of the largest size, because Consul can overshoot
// the size that it was offered. At most one is out for each open socket.
var datagrams = sync.Pool{New: func() any { return new([dns.MaxMsgSize]byte) }}

// sendUDP asks from a socket of its own, so that the source port changes and
// the kernel drops datagrams from other addresses (RFC 5452).
func (a *attempt) sendUDP() error {
	c, err := a.dial()
	if err != nil {
		return err
	}
	defer c.Close()
	a.use(c)
	sent := time.Now()
	if _, err := c.Write(a.framed[2:]); err != nil {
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

// maybeTrimmed reports whether Consul may have left records out of a reply of
// this size to make it fit, which by default it does without setting TC.
func maybeTrimmed(m *dns.Msg, size int, tcp bool) bool {
	// Consul's limit on answers to a client of 512 bytes, and the caps that
	// newer versions put on a TCP reply.
	const plainAnswers, maxSRV, maxRecords = 3, 1024, 4096
	if len(m.Answer) == 0 {
		return false
	}
	limit := dns.MaxMsgSize
	if tcp {
		if len(m.Answer) == maxRecords || len(m.Answer) == maxSRV && m.Question[0].Qtype == dns.TypeSRV {
			return true
		}
	} else {
		// No OPT, or a small one, means that our offer did not reach Consul,
		// or that a newer version trimmed the OPT away with the rest.
		limit = dns.MinMsgSize
		if opt := m.IsEdns0(); opt != nil {
			limit = min(max(int(opt.UDPSize()), limit), udpSize)
		}
		if limit == dns.MinMsgSize && len(m.Answer) >= plainAnswers {
			return true
		}
	}
	// Room for two more of the average, since records differ in size.
	return size+max(2*size/len(m.Answer), 128) > limit
}
