package speed

import (
	"encoding/binary"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// datagrams moves a few datagrams of a connected socket with one call.
type datagrams struct {
	headers [8]struct {
		unix.Msghdr
		size uint32
	}
	vecs [8]unix.Iovec
}

func (d *datagrams) point(i int, buf []byte) {
	d.vecs[i].Base, d.headers[i].Iov = &buf[0], &d.vecs[i]
	d.vecs[i].SetLen(len(buf))
	d.headers[i].SetIovlen(1)
}

func (d *datagrams) call(trap uintptr, fd, count int) (int, error) {
	n, _, errno := syscall.RawSyscall6(trap, uintptr(fd), uintptr(unsafe.Pointer(&d.headers)), uintptr(count), unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// send sends each of the length-prefixed messages. One that does not leave will
// count as lost.
func (d *datagrams) send(fd int, framed []byte) error {
	count := 0
	for ; len(framed) > 0; count++ {
		end := 2 + int(binary.BigEndian.Uint16(framed))
		d.point(count, framed[2:end])
		framed = framed[end:]
	}
	_, err := d.call(unix.SYS_SENDMMSG, fd, count)
	return err
}

// receive reads up to most datagrams into buf.
func (d *datagrams) receive(fd int, buf []byte, most int, got func([]byte)) error {
	const room = 2000
	for i := range most {
		d.point(i, buf[i*room:][:room])
	}
	n, err := d.call(unix.SYS_RECVMMSG, fd, most)
	for i := range n {
		got(buf[i*room:][:d.headers[i].size])
	}
	return err
}
