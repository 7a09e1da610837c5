package measure

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
)

const (
	headerLen = 12
	// idCount queries fit on one socket before an ID would be used twice.
	idCount = 1 << 16
	// Queries that are due in one tick leave together, since waking up for each
	// would cost more than sending it.
	tick = time.Millisecond
	// socketBuffer holds a burst of replies while the reader waits for a CPU.
	socketBuffer = 4 << 20
)

// ednsRecord is an OPT record that offers 1232 bytes.
const ednsRecord = "\x00\x00\x29\x04\xd0\x00\x00\x00\x00\x00\x00"

// Load is a stream of A queries over UDP. It is open-loop: queries leave on
// schedule whether or not replies come, so a stalled server cannot hide behind a
// stalled client. No query is sent twice.
type Load struct {
	Addr     string // a loopback IP address and port
	Rate     int    // queries a second
	Duration time.Duration
	// Patience is how long to wait for replies after the last query.
	Patience time.Duration
	// Name returns the name for the query with a given index.
	Name func(index int) string
	// OnResult is called once for each query, and never concurrently.
	OnResult func(Result)
}

// Result is what became of one query.
type Result struct {
	Index int
	Sent  time.Duration // since the start of the run
	// Wait and Reply are zero if no reply came. Reply is valid only until
	// OnResult returns.
	Wait  time.Duration
	Reply []byte
}

// Answered reports whether the reply is NOERROR with at least one answer.
func (r Result) Answered() bool {
	return r.Reply != nil && r.Reply[3]&0xf == dns.RcodeSuccess && binary.BigEndian.Uint16(r.Reply[6:]) > 0
}

// loadRun is one run of a Load. Query i has ID i/len(conns) on conns[i%len(conns)].
type loadRun struct {
	Load
	conns []*net.UDPConn
	start time.Time
	// sent holds each open query's Result.Sent plus one, and 0 for the others.
	sent []atomic.Int64

	mu       sync.Mutex
	missing  int
	complete chan struct{}
}

// Run sends the load and waits for its results. It returns the furthest that the
// sender fell behind its schedule, which shows how busy the machine was.
func (l Load) Run() (lag time.Duration, err error) {
	addr, err := netip.ParseAddrPort(l.Addr)
	if err != nil || !addr.Addr().IsLoopback() {
		return 0, fmt.Errorf("load goes only to a loopback IP address and port, not %q", l.Addr)
	}
	count := int(l.Duration * time.Duration(l.Rate) / time.Second)
	r := &loadRun{Load: l, sent: make([]atomic.Int64, count), missing: count, complete: make(chan struct{})}
	for range count/idCount + 1 {
		conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(addr))
		if err != nil {
			return 0, err
		}
		defer conn.Close()
		_ = conn.SetReadBuffer(socketBuffer) // the default will do for light loads
		r.conns = append(r.conns, conn)
	}
	r.start = time.Now()
	var readers sync.WaitGroup
	failures := make([]error, len(r.conns))
	for socket := range r.conns {
		readers.Go(func() { failures[socket] = r.receive(socket) })
	}
	if lag, err = r.send(); err == nil {
		select {
		case <-r.complete:
		case <-time.After(l.Patience):
		}
	}
	for _, conn := range r.conns {
		_ = conn.SetReadDeadline(time.Now()) // fails only on a closed socket
	}
	readers.Wait()
	for i := range r.sent {
		r.settle(i, nil)
	}
	return lag, errors.Join(append(failures, err)...)
}

func (r *loadRun) send() (lag time.Duration, err error) {
	packet := make([]byte, 0, dns.MinMsgSize)
	for i := range r.sent {
		packet = appendQuery(packet[:0], uint16(i/len(r.conns)), r.Name(i))
		due := (time.Duration(i) * time.Second / time.Duration(r.Rate)).Truncate(tick)
		time.Sleep(due - time.Since(r.start))
		now := time.Since(r.start)
		lag = max(lag, now-due)
		r.sent[i].Store(int64(now) + 1)
		if _, err := r.conns[i%len(r.conns)].Write(packet); err != nil {
			return lag, err
		}
	}
	return lag, nil
}

func (r *loadRun) receive(socket int) error {
	buf := make([]byte, dns.MaxMsgSize)
	for {
		n, err := r.conns[socket].Read(buf)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil
		case err != nil:
			return err
		case n < headerLen:
			continue
		}
		if i := int(binary.BigEndian.Uint16(buf))*len(r.conns) + socket; i < len(r.sent) {
			r.settle(i, buf[:n])
		}
	}
}

// settle reports query i, unless it is not open.
func (r *loadRun) settle(i int, reply []byte) {
	sent := time.Duration(r.sent[i].Swap(0)) - 1
	if sent < 0 {
		return
	}
	result := Result{Index: i, Sent: sent, Reply: reply}
	if reply != nil {
		result.Wait = time.Since(r.start) - sent
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.OnResult(result)
	if r.missing--; r.missing == 0 {
		close(r.complete)
	}
}

// appendQuery packs by hand because a dns.Msg for each query would take CPU
// from the server under test.
func appendQuery(packet []byte, id uint16, name string) []byte {
	packet = binary.BigEndian.AppendUint16(packet, id)
	packet = append(packet, 1, 0, 0, 1, 0, 0, 0, 0, 0, 1) // RD, one question, one additional record
	for label := range strings.SplitSeq(strings.TrimSuffix(name, "."), ".") {
		packet = append(append(packet, byte(len(label))), label...)
	}
	packet = append(packet, 0, 0, byte(dns.TypeA), 0, dns.ClassINET)
	return append(packet, ednsRecord...)
}
