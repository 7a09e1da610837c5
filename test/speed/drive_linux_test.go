package speed

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"testing"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"
)

// patience is the silence after which the queries in flight count as lost.
const patience = 2 * time.Second

// shape is how a closed-loop load is spread: each reply sends the next query.
type shape struct {
	tcp              bool
	sockets, atATime int
}

// queries is a load's packets, each with a TCP length prefix, and the number of
// answers that a good reply has.
type queries struct {
	framed  [][]byte
	answers int
	next    int
}

func newQueries(b *testing.B, n int, qtype uint16, answers int, name func(int) string) *queries {
	q := &queries{answers: answers}
	for i := range n {
		packet, err := new(dns.Msg).SetQuestion(name(i), qtype).Pack()
		if err != nil {
			b.Fatal(err)
		}
		q.framed = append(q.framed, append(binary.BigEndian.AppendUint16(nil, uint16(len(packet))), packet...))
	}
	return q
}

// client is one socket. A query's ID is its slot.
type client struct {
	fd      int
	slots   [][]byte
	partial []byte
}

// driver uses one thread, and one call for all of a socket's replies and one for
// its queries, so as to be cheaper than any server. A server that outran it would
// spend the difference on smaller batches, and look no faster than the rest.
type driver struct {
	shape
	*queries
	b                   *testing.B
	out                 []byte // framed queries
	datagrams           datagrams
	toSend              int
	inFlight, good, bad int
}

// drive sends up to count queries for up to limit, and counts the good replies.
func drive(b *testing.B, addr string, s shape, q *queries, count int, limit time.Duration) int {
	d := &driver{shape: s, queries: q, b: b, toSend: count}
	poller, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	d.must(err)
	defer unix.Close(poller)
	clients := make([]client, s.sockets)
	for i := range clients {
		clients[i] = client{fd: d.connect(netip.MustParseAddrPort(addr)), slots: make([][]byte, s.atATime)}
		defer unix.Close(clients[i].fd)
		d.must(unix.EpollCtl(poller, unix.EPOLL_CTL_ADD, clients[i].fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(i)}))
		for slot := range s.atATime {
			d.queue(&clients[i], slot)
		}
		d.flush(&clients[i])
	}
	events, in := make([]unix.EpollEvent, s.sockets), make([]byte, 1<<16)
	for end := time.Now().Add(limit); d.inFlight > 0; {
		if time.Now().After(end) {
			d.toSend = 0
		}
		n, _ := unix.EpollWait(poller, events, int(patience.Milliseconds())) // -1 after a signal
		if n == 0 {
			break
		}
		for _, event := range events[:max(n, 0)] {
			d.receive(&clients[event.Fd], in)
		}
	}
	if failed := d.bad + d.inFlight; failed*1000 > d.good {
		b.Fatalf("%s: %d good replies, %d bad and %d missing", addr, d.good, d.bad, d.inFlight)
	}
	return d.good
}

func (d *driver) must(err error) {
	if err != nil {
		d.b.Fatal(err)
	}
}

func (d *driver) connect(addr netip.AddrPort) int {
	kind := unix.SOCK_DGRAM
	if d.tcp {
		kind = unix.SOCK_STREAM
	}
	fd, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_CLOEXEC, 0)
	d.must(err)
	if d.tcp {
		d.must(unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1))
	}
	d.must(unix.Connect(fd, &unix.SockaddrInet4{Port: int(addr.Port()), Addr: addr.Addr().As4()}))
	return fd
}

// queue fills a slot.
func (d *driver) queue(c *client, slot int) {
	if c.slots[slot] = nil; d.toSend == 0 {
		return
	}
	framed := d.framed[d.next]
	d.next, d.toSend, d.inFlight = (d.next+1)%len(d.framed), d.toSend-1, d.inFlight+1
	c.slots[slot] = framed[2:]
	at := len(d.out)
	d.out = append(d.out, framed...)
	binary.BigEndian.PutUint16(d.out[at+2:], uint16(slot))
}

func (d *driver) flush(c *client) {
	if len(d.out) == 0 {
		return
	}
	if d.tcp {
		_, err := unix.Write(c.fd, d.out)
		d.must(err)
	} else {
		d.must(d.datagrams.send(c.fd, d.out))
	}
	d.out = d.out[:0]
}

func (d *driver) receive(c *client, in []byte) {
	if !d.tcp {
		d.must(d.datagrams.receive(c.fd, in, d.atATime, func(reply []byte) { d.check(c, reply) }))
		d.flush(c)
		return
	}
	n, err := unix.Read(c.fd, in)
	if d.must(err); n == 0 {
		d.b.Fatal("the server closed a connection")
	}
	stream := append(c.partial, in[:n]...)
	c.partial = stream[:0]
	for len(stream) >= 2 && len(stream) >= 2+int(binary.BigEndian.Uint16(stream)) {
		end := 2 + int(binary.BigEndian.Uint16(stream))
		d.check(c, stream[2:end])
		stream = stream[end:]
	}
	c.partial = append(c.partial, stream...)
	d.flush(c)
}

// check wants a whole NOERROR reply, to the right question, with every answer.
func (d *driver) check(c *client, reply []byte) {
	const headerLen, qr, tc, rcode = 12, 0x8000, 0x200, 0xF
	slot := int(binary.BigEndian.Uint16(reply))
	if slot >= len(c.slots) || c.slots[slot] == nil {
		d.bad++
		return
	}
	if binary.BigEndian.Uint16(reply[2:])&(qr|tc|rcode) == qr && int(binary.BigEndian.Uint16(reply[6:])) == d.answers &&
		bytes.HasPrefix(reply[headerLen:], c.slots[slot][headerLen:]) {
		d.good++
	} else {
		d.bad++
	}
	d.inFlight--
	d.queue(c, slot)
}
