package admit

import (
	"net"
	"net/netip"
	"testing"
)

// fakeConn is a connection from an address, which notes that it was closed.
type fakeConn struct {
	net.Conn
	from   string
	closed bool
}

func (c *fakeConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.from)} }

func (c *fakeConn) Close() error {
	c.closed = true
	return nil
}

type fakeListener struct {
	net.Listener
	next *fakeConn
}

func (l *fakeListener) Accept() (net.Conn, error) { return l.next, nil }

func TestAFloodDisplacesOnlyItself(t *testing.T) {
	const member, prober, flooder = "192.0.2.1", "192.0.2.2", "192.0.2.3"
	inner := &fakeListener{}
	l := Limit(inner, 2, func(addr netip.Addr) bool { return addr.String() == member })
	connect := func(from string) (*fakeConn, net.Conn) {
		inner.next = &fakeConn{from: from}
		accepted, err := l.Accept()
		if err != nil {
			t.Fatal(err)
		}
		return inner.next, accepted
	}
	allowed, _ := connect(member)
	certified, accepted := connect(flooder)
	Allow(accepted)
	probe, _ := connect(prober)
	var flood []*fakeConn
	for range 2 * Spare {
		c, _ := connect(flooder)
		flood = append(flood, c)
	}
	if allowed.closed || certified.closed || probe.closed {
		t.Errorf("closed: the allowed client %t, the certified one %t, the probe %t", allowed.closed, certified.closed, probe.closed)
	}
	for i, c := range flood {
		// The probe has one of the spare places.
		if want := i <= Spare; c.closed != want {
			t.Fatalf("connection %d of the flood: closed is %t, want %t", i, c.closed, want)
		}
	}
	if newcomer, _ := connect(member); newcomer.closed || allowed.closed == certified.closed {
		t.Error("an allowed newcomer should displace exactly one allowed connection")
	}
}
