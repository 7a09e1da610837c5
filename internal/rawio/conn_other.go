//go:build !linux

package rawio

import "net"

// Conn is a connection that one reader and one writer may use at once.
type Conn struct{ *net.TCPConn }

// New wraps c.
func New(c *net.TCPConn) *Conn { return &Conn{c} }

// Ask writes a short request on a connection that has nothing to read, and then
// reads the start of the reply.
func (c *Conn) Ask(request, reply []byte) (int, error) {
	if _, err := c.Write(request); err != nil {
		return 0, err
	}
	return c.Read(reply)
}

// Unsent reports whether the last Ask ended before it could write. Here a read
// deadline cannot cause that.
func (c *Conn) Unsent() bool { return false }
