package rawio

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// Conn is a connection that one reader and one writer may use at once.
type Conn struct {
	*net.TCPConn
	raw     syscall.RawConn
	in, out transfer
	request []byte
}

// transfer is the state of one call, kept here so that a call allocates nothing.
type transfer struct {
	step func(fd uintptr) (done bool)
	buf  []byte
	n    int
	err  error
}

// New wraps c.
func New(c *net.TCPConn) *Conn {
	conn := &Conn{TCPConn: c}
	conn.raw, _ = c.SyscallConn() // fails only for a nil connection
	conn.in.step, conn.out.step = conn.readStep, conn.writeStep
	return conn
}

func (c *Conn) Read(p []byte) (int, error) { return c.Ask(nil, p) }

// Ask writes a short request on a connection that has nothing to read, and then
// reads the start of the reply. It saves the read that would find nothing yet.
func (c *Conn) Ask(request, reply []byte) (int, error) {
	if len(reply) == 0 {
		return 0, nil
	}
	c.request, c.in.buf, c.in.n, c.in.err = request, reply, 0, nil
	if err := c.raw.Read(c.in.step); err != nil {
		return 0, err
	}
	return c.in.n, c.in.err
}

func (c *Conn) readStep(fd uintptr) bool {
	// Writing from here, once the poller is armed, cannot miss the reply's event.
	if request := c.request; request != nil {
		c.request = nil
		if n, errno := call(syscall.SYS_WRITE, fd, request); errno != 0 {
			c.in.err = os.NewSyscallError("write", errno)
		} else if n < len(request) {
			c.in.err = io.ErrShortWrite
		}
		return c.in.err != nil
	}
	n, errno := call(syscall.SYS_READ, fd, c.in.buf)
	switch {
	case errno == syscall.EAGAIN:
		return false
	case errno != 0:
		c.in.err = os.NewSyscallError("read", errno)
	case n == 0:
		c.in.err = io.EOF
	default:
		c.in.n = n
	}
	return true
}

func (c *Conn) Write(p []byte) (int, error) {
	c.out.buf, c.out.n, c.out.err = p, 0, nil
	err := c.raw.Write(c.out.step)
	if c.out.buf = nil; err == nil {
		err = c.out.err
	}
	return c.out.n, err
}

func (c *Conn) writeStep(fd uintptr) bool {
	for c.out.n < len(c.out.buf) {
		n, errno := call(syscall.SYS_WRITE, fd, c.out.buf[c.out.n:])
		if errno == syscall.EAGAIN {
			return false
		}
		if errno != 0 {
			c.out.err = os.NewSyscallError("write", errno)
			break
		}
		c.out.n += n
	}
	return true
}

func call(trap, fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)))
		if errno != syscall.EINTR {
			return int(n), errno
		}
	}
}

// Unsent reports whether the last Ask ended before it could write.
func (c *Conn) Unsent() bool { return c.request != nil }
