// Package listen moves DNS messages between sockets and a handler: batched UDP,
// pipelined TCP, and PROXY v2 headers on both. It never looks inside a message.
// It may import admit, ports, rawio and report.
package listen

import (
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/zoneferry/zoneferry/internal/ports"
	"github.com/zoneferry/zoneferry/internal/report"
)

// Answer appends the reply to a message to dst, or nothing. With sameBatch, the
// message was read together with the one before it.
type Answer func(dst, message []byte, client netip.Addr, sameBatch bool) []byte

// Later is called from within an [Answer] that cannot reply yet. It returns
// the function to call, once, with the reply, which that must not keep. Neither
// blocks.
type Later = func() func(reply []byte)

// Open returns the Answer for one UDP reader or one TCP connection.
type Open func(stream bool, later Later) Answer

// Options is what can change while the server runs.
type Options struct {
	ProxyFrom      []netip.Prefix
	MaxConnections int
}

// Server is a set of bound addresses.
type Server struct {
	log     *slog.Logger
	open    Open
	allows  func(netip.Addr) bool
	options atomic.Pointer[Options]

	addrs     []string
	listeners []net.Listener
	sockets   []udpSocket
	conns     connections
	backlog   backlog

	draining atomic.Bool
	stop     chan struct{}
	readers  sync.WaitGroup // whatever may call an Answer
	pending  sync.WaitGroup // UDP replies still owed
}

// udpSocket is one reader's socket.
type udpSocket interface {
	// serve reads until interrupt is called.
	serve(s *Server)
	// interrupt ends serve, and leaves the socket open for replies.
	interrupt()
	close()
}

// bindUDPFunc opens the UDP sockets for one address.
type bindUDPFunc func(addr string) ([]udpSocket, error)

// Bind takes UDP and TCP on each address, or none of them.
func Bind(addrs []string, options Options, log *slog.Logger) (*Server, error) {
	return bind(addrs, options, log, bindUDP)
}

func bind(addrs []string, options Options, log *slog.Logger, udp bindUDPFunc) (*Server, error) {
	s := &Server{log: log, stop: make(chan struct{})}
	s.conns.all = map[*conn]struct{}{}
	s.conns.allowed = map[*conn]struct{}{}
	s.backlog.rendering = make(chan struct{}, maxRendering)
	s.SetOptions(options)
	for _, addr := range addrs {
		err := s.bindBoth(addr, udp)
		// A port that the kernel picks for TCP may be taken for UDP.
		for tries := 0; err != nil && anyPort(addr) && tries < 10; tries++ {
			err = s.bindBoth(addr, udp)
		}
		if err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func anyPort(addr string) bool {
	_, port, _ := net.SplitHostPort(addr)
	return port == "0"
}

func (s *Server) bindBoth(addr string, udp bindUDPFunc) error {
	listener, err := TCP(addr, "listen")
	if err != nil {
		return err
	}
	host, _, _ := net.SplitHostPort(addr)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	addr = net.JoinHostPort(host, port)
	sockets, err := udp(addr)
	if err != nil {
		listener.Close()
		return ports.Explain(err, "udp", addr, "listen")
	}
	s.addrs = append(s.addrs, addr)
	s.listeners = append(s.listeners, listener)
	s.sockets = append(s.sockets, sockets...)
	return nil
}

// Addrs returns the bound addresses, with any port 0 filled in.
func (s *Server) Addrs() []string { return s.addrs }

// SetOptions applies to datagrams and connections from now on.
func (s *Server) SetOptions(options Options) { s.options.Store(&options) }

// Start begins to serve. A TCP client that allows rejects still reaches open, but
// never displaces another client.
func (s *Server) Start(open Open, allows func(netip.Addr) bool) {
	s.allows = allows
	s.open = open
	for _, socket := range s.sockets {
		s.readers.Go(func() { socket.serve(s) })
	}
	for _, listener := range s.listeners {
		s.readers.Go(func() { s.accept(listener) })
	}
	s.readers.Go(s.sweep)
}

// Drain goes on serving, but closes each TCP connection after its next
// replies, so that its client reconnects through the balancer.
func (s *Server) Drain() { s.draining.Store(true) }

// Close stops reading, sends the replies that are owed, and closes everything.
func (s *Server) Close() {
	s.Drain()
	close(s.stop)
	for _, listener := range s.listeners {
		listener.Close()
	}
	for _, socket := range s.sockets {
		socket.interrupt()
	}
	s.conns.finishAll()
	s.readers.Wait()
	s.pending.Wait()
	for _, socket := range s.sockets {
		socket.close()
	}
}

func (s *Server) stopped() bool {
	select {
	case <-s.stop:
		return true
	default:
		return false
	}
}

// Report describes the TCP connections.
func (s *Server) Report() report.TCP {
	s.conns.mu.Lock()
	defer s.conns.mu.Unlock()
	return report.TCP{Connections: len(s.conns.all), Evictions: s.conns.evicted}
}
