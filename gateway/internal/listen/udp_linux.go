package listen

import (
	"context"
	"net"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zoneferry/zoneferry/internal/ports"
)

// batchSocket is one of several sockets on a port, each with its own reader.
type batchSocket struct {
	conn     *net.UDPConn
	raw      syscall.RawConn
	wildcard bool
}

// bindUDP opens a socket for each CPU that Go may use.
func bindUDP(addr string) ([]udpSocket, error) {
	// With SO_REUSEPORT a bind beside another process succeeds, and the two
	// silently split the traffic. A plain bind first shows that there is none.
	probe, err := net.ListenPacket(ports.Network("udp", addr), addr)
	if err != nil {
		return nil, err
	}
	wildcard := probe.LocalAddr().(*net.UDPAddr).IP.IsUnspecified()
	probe.Close()

	config := net.ListenConfig{Control: func(network, _ string, raw syscall.RawConn) error {
		var optionErr error
		if err := raw.Control(func(fd uintptr) { optionErr = setOptions(int(fd), network == "udp4", wildcard) }); err != nil {
			return err
		}
		return optionErr
	}}
	var sockets []udpSocket
	for range runtime.GOMAXPROCS(0) {
		conn, err := config.ListenPacket(context.Background(), ports.Network("udp", addr), addr)
		if err != nil {
			for _, socket := range sockets {
				socket.close()
			}
			return nil, err
		}
		socket := &batchSocket{conn: conn.(*net.UDPConn), wildcard: wildcard}
		socket.raw, _ = socket.conn.SyscallConn() // fails only for a nil connection
		sockets = append(sockets, socket)
	}
	return sockets, nil
}

func setOptions(fd int, v4, wildcard bool) error {
	// Best effort: the kernel's default sizes work too.
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, socketBuffer)
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, socketBuffer)
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1); err != nil || !wildcard {
		return err
	}
	if v4 {
		return unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_PKTINFO, 1)
	}
	// This covers IPv4 clients of a dual-stack socket too.
	return unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1)
}

func (b *batchSocket) interrupt() { _ = b.conn.SetReadDeadline(time.Now()) }
func (b *batchSocket) close()     { b.conn.Close() }

func (b *batchSocket) serve(s *Server) {
	work := newBatch(b.wildcard)
	answer := s.open(false, func() func([]byte) {
		s.pending.Add(1)
		to := work.peers[work.current]
		return func(reply []byte) {
			_ = b.raw.Control(func(fd uintptr) { sendOne(fd, &to, reply) }) // open until pending is done
			s.pending.Done()
		}
	})
	// Returning false parks the goroutine until the socket is readable again.
	read := func(fd uintptr) bool {
		for !s.stopped() {
			n := work.receive(fd)
			if n == 0 {
				return false
			}
			work.answer(n, answer, s.options.Load())
			work.send(fd)
		}
		return true
	}
	for !s.stopped() {
		_ = b.raw.Read(read) // ends only for interrupt
	}
}
