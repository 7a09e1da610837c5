package upstream

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// udpSize is the EDNS size that we offer. Consul gives no reply at all to a
// much larger one when the service is large too.
const udpSize = 4096

var (
	errMalformed = errors.New("malformed reply")
	errMismatch  = errors.New("reply to another question")
)

// Question is what to ask.
type Question struct {
	Name string
	Type uint16
	Mark uint64 // sent as wire.MarkOption unless 0
}

func (q *Question) pack() ([]byte, error) {
	opt := &dns.OPT{Hdr: dns.RR_Header{Name: ".", Rrtype: dns.TypeOPT, Class: udpSize}}
	if q.Mark != 0 {
		opt.Option = []dns.EDNS0{&dns.EDNS0_LOCAL{Code: wire.MarkOption, Data: binary.BigEndian.AppendUint64(nil, q.Mark)}}
	}
	m := dns.Msg{
		MsgHdr:   dns.MsgHdr{RecursionDesired: true},
		Question: []dns.Question{{Name: q.Name, Qtype: q.Type, Qclass: dns.ClassINET}},
		Extra:    []dns.RR{opt},
	}
	return m.Pack()
}

// attempt is one send over one path.
type attempt struct {
	path  *path
	fresh bool // take no connection from the pool, and leave none

	// The outcome, which belongs to the sending goroutine until it is done.
	reply *dns.Msg
	size  int
	rtt   time.Duration
	err   error

	mu       sync.Mutex
	deadline time.Time
	conn     net.Conn
	stopDial context.CancelFunc
}

// endBy brings the attempt's deadline forward, from any goroutine.
func (a *attempt) endBy(t time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t.After(a.deadline) {
		return
	}
	a.deadline = t
	if a.conn != nil {
		_ = a.conn.SetDeadline(t) // fails only if closed, which ends it too
	} else if a.stopDial != nil {
		a.stopDial()
	}
}

// use puts c, or with nil no connection, under the attempt's deadline.
func (a *attempt) use(c net.Conn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conn = c; c != nil {
		_ = c.SetDeadline(a.deadline) // if it is closed, the write will say so
	}
}

func (a *attempt) dial() (net.Conn, error) {
	a.mu.Lock()
	ctx, cancel := context.WithDeadline(context.Background(), a.deadline)
	a.stopDial = cancel
	a.mu.Unlock()
	defer cancel()
	dialer := net.Dialer{KeepAlive: -1}
	c, err := dialer.DialContext(ctx, a.path.network(), a.path.server.addr.String())
	if err != nil && ctx.Err() != nil {
		err = os.ErrDeadlineExceeded
	}
	return c, err
}

// send runs the attempt to its end. Only NOERROR and NXDOMAIN are replies.
func (p *Pool) send(a *attempt, q *Question, packet []byte) {
	defer func() {
		if v := recover(); v != nil {
			a.err = fmt.Errorf("%w: %v", errMalformed, v)
		}
	}()
	framed := binary.BigEndian.AppendUint16(make([]byte, 0, 2+len(packet)), uint16(len(packet)))
	framed = append(framed, packet...)
	_, _ = rand.Read(framed[2:4]) // the ID (RFC 5452); never fails
	if a.path.tcp {
		a.err = p.sendTCP(a, q, framed)
	} else {
		a.err = a.sendUDP(q, framed[2:])
	}
	if a.err != nil {
		return
	}
	if rcode := a.reply.Rcode; rcode != dns.RcodeSuccess && rcode != dns.RcodeNameError {
		a.err = RcodeError(rcode)
		return
	}
	a.path.answered(a.rtt)
}

// accept takes packet as the attempt's reply if it answers the query.
func (a *attempt) accept(q *Question, query, packet []byte) error {
	const headerLen = 12
	if len(packet) < headerLen || packet[0] != query[0] || packet[1] != query[1] {
		return errMismatch
	}
	m := new(dns.Msg)
	err := m.Unpack(packet)
	// miekg/dns forgives a message that ends between two records.
	if err != nil || len(m.Answer) != int(binary.BigEndian.Uint16(packet[6:])) {
		if !m.Truncated || a.path.tcp {
			return errMalformed
		}
		m.Answer, m.Ns, m.Extra = nil, nil, nil
	}
	if !m.Response || m.Opcode != dns.OpcodeQuery {
		return errMalformed
	}
	if len(m.Question) == 0 && m.Rcode != dns.RcodeSuccess && m.Rcode != dns.RcodeNameError {
		return RcodeError(m.Rcode)
	}
	if len(m.Question) != 1 || m.Question[0].Qtype != q.Type || m.Question[0].Qclass != dns.ClassINET ||
		!strings.EqualFold(m.Question[0].Name, q.Name) {
		return errMismatch
	}
	a.reply, a.size = m, len(packet)
	return nil
}

// RcodeError is a reply that is not an answer.
type RcodeError int

func (e RcodeError) Error() string {
	if name, ok := dns.RcodeToString[int(e)]; ok {
		return "answered " + name
	}
	return fmt.Sprintf("answered rcode %d", int(e))
}

// describe words an error without the addresses that net adds to it. The
// caller knows the server, and the source port would make each one differ.
func describe(err error) string {
	var sys *os.SyscallError
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "no reply"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "connection closed"
	case errors.As(err, &sys):
		return sys.Err.Error()
	}
	return err.Error()
}
