package listen

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// quietAfter datagrams without a pause switch a bell off. That takes a call,
	// and so does switching it on again, which a lighter load would not repay.
	quietAfter = 32
	// retryEvery is how often a reader looks, if its bell cannot be switched on.
	retryEvery = time.Millisecond
)

// bell wakes a socket's reader, and is off while that is busy.
//
// For a socket in Go's poller, the kernel signals the poller at each datagram
// that arrives and each that leaves, whether or not anyone waits. So the poller
// gets an epoll instance instead, which holds the socket only at need.
type bell struct {
	epoll  *os.File
	raw    syscall.RawConn
	socket int
	on     bool
}

func newBell(socket int) (*bell, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	_ = unix.SetNonblock(fd, true) // so that os gives it to the poller, which is checked below
	b := &bell{epoll: os.NewFile(uintptr(fd), "epoll"), socket: socket}
	if err := b.epoll.SetReadDeadline(time.Time{}); err != nil {
		b.close()
		return nil, err
	}
	b.raw, _ = b.epoll.SyscallConn() // fails only for a nil file
	return b, nil
}

// drive calls read, which returns how many datagrams it found, for as long as
// there are any and again when more come. It ends once stopped is true, which
// interrupt makes it look at.
func (b *bell) drive(read func() int, stopped func() bool) {
	// Returning false parks the goroutine until the bell rings.
	step := func(epoll uintptr) (done bool) {
		for run := 0; !stopped(); {
			n := read()
			switch run += n; {
			case n > 0 && run >= quietAfter:
				b.set(epoll, false)
			case n > 0:
			case b.set(epoll, true):
				return false
			default:
				time.Sleep(retryEvery)
			}
		}
		return true
	}
	for !stopped() {
		_ = b.raw.Read(step) // fails only for interrupt
	}
}

// set switches the bell, unless the kernel is out of memory. Switched on, it
// rings at once if a datagram has come meanwhile.
func (b *bell) set(epoll uintptr, on bool) (ok bool) {
	op := unix.EPOLL_CTL_DEL
	if on {
		op = unix.EPOLL_CTL_ADD
	}
	if on != b.on && unix.EpollCtl(int(epoll), op, b.socket, &unix.EpollEvent{Events: unix.EPOLLIN}) == nil {
		b.on = on
	}
	return b.on == on
}

func (b *bell) interrupt() { _ = b.epoll.SetReadDeadline(time.Now()) }
func (b *bell) close()     { b.epoll.Close() }
