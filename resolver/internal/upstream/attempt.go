package upstream

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/edns"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// UDPSize is the EDNS size that we offer. Consul gives no reply at all to a
// much larger one when the service is large too.
const UDPSize = 4096

var (
	errMalformed = errors.New("malformed reply")
	errReferral  = errors.New("it refers to other servers instead of answering")
	errMismatch  = errors.New("reply to another question")
)

// Question is what to ask.
type Question struct {
	Name string
	Type uint16
	Mark uint64 // sent as edns.MarkOption unless 0
}

// A query's parts, around its question.
const prefixLen, optLen, markLen = 2 + headerLen, 11, 12

// frame writes the query, with a TCP length prefix and a random ID (RFC 5452),
// into room if that is large enough. Room holds only zeros. A dns.Msg would take
// five allocations to say the same.
func (q *Question) frame(room []byte) ([]byte, error) {
	nameEnd := prefixLen + len(q.Name) + 1
	b := slices.Grow(room[:0], nameEnd+4+optLen+markLen)[:nameEnd]
	end, err := dns.PackDomainName(q.Name, b, prefixLen, nil, false)
	if err != nil {
		return nil, err
	}
	binary.BigEndian.PutUint16(b[2:], uint16(rand.Uint32())) // ChaCha8, seeded by the system
	b[4], b[7], b[13] = 1, 1, 1                              // RD, one question, one additional record
	b = binary.BigEndian.AppendUint32(b[:end], uint32(q.Type)<<16|dns.ClassINET)
	b = append(b, 0, 0, byte(dns.TypeOPT), UDPSize>>8, UDPSize&0xFF, 0, 0, 0, 0, 0, 0)
	if q.Mark != 0 {
		b[len(b)-1] = markLen
		b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(b, edns.MarkOption<<16|8), q.Mark)
	}
	binary.BigEndian.PutUint16(b, uint16(len(b)-2))
	return b, nil
}

// within returns the question's part of what frame wrote.
func (q *Question) within(framed []byte) []byte {
	end := len(framed) - optLen
	if q.Mark != 0 {
		end -= markLen
	}
	return framed[prefixLen:end]
}

// attempt is one send over one path.
type attempt struct {
	path     *path
	question Question
	framed   []byte
	pooled   *conn // if the query went out on one
	fresh    bool  // take no connection from the pool, and leave none

	// The outcome, which belongs to the sending goroutine until it is done.
	reply *dns.Msg
	size  int
	rtt   time.Duration
	err   error

	mu       sync.Mutex
	deadline time.Time
	conn     net.Conn
	stopDial context.CancelFunc

	// Room for framed, and for the hedge's list while it has no other attempt.
	room  [96]byte
	alone [1]*attempt
}

func newAttempt(path *path, q Question, fresh bool, deadline time.Time) *attempt {
	a := &attempt{path: path, question: q, fresh: fresh, deadline: deadline}
	a.framed, a.err = q.frame(a.room[:])
	return a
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
		_ = a.conn.SetReadDeadline(t) // fails only if closed, which ends it too
	} else if a.stopDial != nil {
		a.stopDial()
	}
}

// use puts c, or with nil no connection, under the attempt's deadline. Writes need
// none: one query always fits in a socket's buffer.
func (a *attempt) use(c net.Conn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conn = c; c != nil {
		_ = c.SetReadDeadline(a.deadline) // if it is closed, the write will say so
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
func (p *Pool) send(a *attempt) {
	defer func() {
		if v := recover(); v != nil {
			a.err = fmt.Errorf("%w: %v", errMalformed, v)
		}
	}()
	switch {
	case a.err != nil:
	case a.path.tcp:
		a.err = p.sendTCP(a)
	default:
		a.err = a.sendUDP()
	}
	if a.err != nil {
		return
	}
	if rcode := a.reply.Rcode; rcode != dns.RcodeSuccess && rcode != dns.RcodeNameError {
		a.err = RcodeError(rcode)
		return
	}
	if isReferral(a.reply) {
		a.err = errReferral
		return
	}
	a.path.answered(a.rtt)
	a.path.heard.Store(int64(time.Since(p.born)))
}

// isReferral reports whether a server only says whom to ask instead. Passed on
// with RA set, that would read as NODATA.
func isReferral(m *dns.Msg) bool {
	has := func(rrtype uint16) bool {
		return slices.ContainsFunc(m.Ns, func(rr dns.RR) bool { return rr.Header().Rrtype == rrtype })
	}
	return m.Rcode == dns.RcodeSuccess && len(m.Answer) == 0 && !m.Authoritative && !m.Truncated && has(dns.TypeNS) && !has(dns.TypeSOA)
}

// accept takes packet as the attempt's reply if it answers the query.
func (a *attempt) accept(packet []byte) error {
	q, query := a.question, a.framed[2:]
	if len(packet) < headerLen || packet[0] != query[0] || packet[1] != query[1] {
		return errMismatch
	}
	m, err := unpack(packet, q.within(a.framed), q)
	// miekg/dns forgives a message that ends between two records.
	if err != nil || len(m.Answer) != int(binary.BigEndian.Uint16(packet[6:])) || wire.CheckRecords(m) != nil {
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
		!dnsname.Equal(m.Question[0].Name, q.Name) {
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
