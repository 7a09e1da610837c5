package listen

import (
	"context"
	"net"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/zoneferry/zoneferry/internal/ports"
)

// batchSocket is one of several sockets on a port, each with its own reader.
type batchSocket struct {
	fd       uintptr // not in Go's poller
	waker    *waker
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

	var sockets []udpSocket
	for range runtime.GOMAXPROCS(0) {
		socket, err := bindShared(addr, wildcard)
		if err != nil {
			for _, socket := range sockets {
				socket.close()
			}
			return nil, err
		}
		sockets = append(sockets, socket)
	}
	return sockets, nil
}

// bindShared has net open the socket, and keeps a copy of its descriptor.
func bindShared(addr string, wildcard bool) (*batchSocket, error) {
	fd := -1
	config := net.ListenConfig{Control: func(network, _ string, raw syscall.RawConn) error {
		var err error
		_ = raw.Control(func(original uintptr) { // fails only once closed
			err = setOptions(int(original), network == "udp4", wildcard)
			if err == nil {
				fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0)
			}
		})
		return err
	}}
	socket := &batchSocket{wildcard: wildcard}
	conn, err := config.ListenPacket(context.Background(), ports.Network("udp", addr), addr)
	if err == nil {
		conn.Close()
		socket.waker, err = newWaker(fd)
	}
	if err != nil {
		_ = unix.Close(fd) // there may be none
		return nil, err
	}
	socket.fd = uintptr(fd)
	return socket, nil
}

func setOptions(fd int, v4, wildcard bool) error {
	// Best effort: the kernel's default sizes work too.
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, socketBuffer)
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, socketBuffer)
	err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
	if err != nil || !wildcard {
		return err
	}
	if v4 {
		return unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_PKTINFO, 1)
	}
	// This covers IPv4 clients of a dual-stack socket too.
	return unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1)
}

func (b *batchSocket) interrupt() { b.waker.interrupt() }

func (b *batchSocket) close() {
	b.waker.close()
	_ = unix.Close(int(b.fd)) // a datagram socket has nothing to flush
}

func (b *batchSocket) serve(s *Server, open Open) {
	work := newBatch(b.wildcard)
	answer := open(false, func() func([]byte) {
		s.pending.Add(1)
		to := work.senders[work.current]
		return func(reply []byte) {
			sendOne(b.fd, &to, reply) // open until pending is done
			s.pending.Done()
		}
	})
	b.waker.readLoop(func() int {
		n := work.receive(b.fd)
		if n > 0 {
			work.answer(n, answer, s.options.Load())
			work.send(b.fd)
		}
		return n
	}, s.stopped)
}
