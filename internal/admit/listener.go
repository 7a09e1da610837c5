package admit

import (
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// Limit returns a listener that holds at most limit allowed connections.
// Strangers may use the places that are free, and [Spare] more. A newcomer never
// waits: an allowed one displaces a stranger or else the idlest allowed one, and
// a stranger displaces only a stranger.
//
// With a nil allows, every client is a stranger until it is passed to [Allow].
func Limit(l net.Listener, limit int, allows func(netip.Addr) bool) net.Listener {
	return &listener{Listener: l, limit: limit, allows: allows, started: time.Now(), allowed: map[*conn]struct{}{}}
}

// Allow marks a connection that came from [Limit] as an allowed client's.
func Allow(accepted net.Conn) {
	if c, ok := accepted.(*conn); ok {
		c.l.place(c, netip.Addr{}, true)
	}
}

// Proxied is a connection from a balancer. Its RemoteAddr waits for the PROXY
// header, so the accept loop must not call it.
type Proxied interface {
	// Balancer returns the connection that carries the header.
	Balancer() net.Conn
}

type listener struct {
	net.Listener
	limit   int
	allows  func(netip.Addr) bool
	started time.Time

	mu        sync.Mutex
	allowed   map[*conn]struct{}
	strangers Strangers[*conn]
}

func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: accepted, l: l, socket: accepted}
	c.touch()
	if proxied, ok := accepted.(Proxied); ok {
		c.socket = proxied.Balancer()
		l.place(c, remoteIP(c.socket), false)
	} else {
		c.judged.Do(c.judge)
	}
	return c, nil
}

// place records what is known of c, and closes another connection if the port
// is then too full.
func (l *listener) place(c *conn, source netip.Addr, allowed bool) {
	l.mu.Lock()
	if c.closed {
		l.mu.Unlock()
		return
	}
	var victim *conn
	if allowed {
		l.forget(c)
		if len(l.allowed) >= l.limit {
			victim = l.idlest()
		}
		l.allowed[c] = struct{}{}
	} else {
		l.strangers.Add(c, source)
	}
	if victim == nil && len(l.allowed)+l.strangers.Len() > l.limit+Spare {
		victim = l.strangers.Victim()
	}
	if victim != nil {
		victim.closed = true
		l.forget(victim)
	}
	l.mu.Unlock()
	if victim != nil {
		victim.discardUnsent()
		victim.Close()
	}
}

func (l *listener) forget(c *conn) {
	delete(l.allowed, c)
	l.strangers.Remove(c)
}

func (l *listener) idlest() *conn {
	var idlest *conn
	for c := range l.allowed {
		if idlest == nil || c.lastRead.Load() < idlest.lastRead.Load() {
			idlest = c
		}
	}
	return idlest
}

type conn struct {
	net.Conn
	l        *listener
	socket   net.Conn // Conn without the handling of PROXY headers
	judged   sync.Once
	lastRead atomic.Int64 // nanoseconds since the listener started
	closed   bool         // guarded by l.mu
}

func remoteIP(c net.Conn) netip.Addr {
	addr, _ := c.RemoteAddr().(*net.TCPAddr)
	return addr.AddrPort().Addr().Unmap()
}

func (c *conn) judge() {
	client := remoteIP(c.Conn)
	c.l.place(c, client, c.l.allows != nil && c.l.allows(client))
}

func (c *conn) touch() { c.lastRead.Store(int64(time.Since(c.l.started))) }

func (c *conn) Read(p []byte) (int, error) {
	c.judged.Do(c.judge)
	n, err := c.Conn.Read(p)
	c.touch()
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		c.discardUnsent()
	}
	return n, err
}

// discardUnsent makes Close reset the connection. After an orderly close, the
// kernel would keep the send queue for a client that is not reading.
func (c *conn) discardUnsent() {
	if tcp, ok := c.socket.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // It fails only if the connection has closed already.
	}
}

func (c *conn) Close() error {
	c.l.mu.Lock()
	c.closed = true
	c.l.forget(c)
	c.l.mu.Unlock()
	return c.Conn.Close()
}
