package listen

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxUnsent is how much the kernel may hold that it has not yet sent, give or
// take one segment. Its default is 4 MiB. Unlike SO_SNDBUF, this does not limit
// the data in flight, so a long round trip costs no throughput.
const maxUnsent = 16 << 10

// limitUnsent is set on a listening socket, and its connections inherit it.
func limitUnsent(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(fd uintptr) {
		// Some sandboxes lack the option. The bound on the backlog holds without it.
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent)
	})
}

// control calls f unless the connection has closed.
func (c *conn) control(f func(fd int)) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) })
	}
}

// sendQueue returns the bytes that the kernel holds for the client.
func (c *conn) sendQueue() (size int64) {
	c.control(func(fd int) {
		// A connection that the client has reset still reports its last size.
		if _, err := unix.Getpeername(fd); err != nil {
			return
		}
		if n, err := unix.IoctlGetUint32(fd, unix.SIOCOUTQ); err == nil {
			size = int64(n)
		}
	})
	return size
}

func (c *conn) progress() (p progress) {
	c.control(func(fd int) {
		info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
		if err != nil {
			return
		}
		windowClosed := info.Notsent_bytes > 0 && info.Unacked == 0
		p.stalled = windowClosed || info.Retransmits > 0
		p.delivered = info.Bytes_acked
		p.sinceSent = time.Duration(info.Last_data_sent) * time.Millisecond
	})
	return p
}
