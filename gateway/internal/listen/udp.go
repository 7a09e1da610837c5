package listen

import (
	"net"
	"net/netip"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"github.com/zoneferry/zoneferry/internal/ports"
)

const (
	// maxQuery is the longest query that is read whole. The longest name with
	// cookies, padding and a PROXY header is well under it; a longer query is
	// cut, and so gets FORMERR.
	maxQuery = 2048
	// socketBuffer rides out a burst or a pause of the process. The kernel caps
	// it at net.core.rmem_max.
	socketBuffer = 4 << 20
)

// portableSocket reads one datagram at a time, on any system.
type portableSocket struct{ conn *net.UDPConn }

func bindPortable(addr string) ([]udpSocket, error) {
	packetConn, err := net.ListenPacket(ports.Network("udp", addr), addr)
	if err != nil {
		return nil, err
	}
	conn := packetConn.(*net.UDPConn)
	_ = conn.SetReadBuffer(socketBuffer) // the default will do
	if conn.LocalAddr().(*net.UDPAddr).IP.IsUnspecified() {
		// Each call fails on the other family's sockets.
		if ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst|ipv6.FlagInterface, true) != nil {
			_ = ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst, true)
		}
	}
	return []udpSocket{portableSocket{conn}}, nil
}

func (p portableSocket) interrupt() { _ = p.conn.SetReadDeadline(time.Now()) }
func (p portableSocket) close()     { p.conn.Close() }

func (p portableSocket) serve(s *Server, open Open) {
	var (
		in      = make([]byte, maxQuery)
		control = make([]byte, 128)
		out     []byte
		source  []byte // the control message for a reply to sender
		sender  netip.AddrPort
	)
	answer := open(false, func() func([]byte) {
		s.pending.Add(1)
		// The next datagram will overwrite both, so the reply needs copies.
		source, sender := source, sender
		return func(reply []byte) {
			p.send(reply, source, sender)
			s.pending.Done()
		}
	})
	for !s.stopped() {
		n, controlLen, _, from, err := p.conn.ReadMsgUDPAddrPort(in, control)
		if err != nil {
			continue
		}
		sender = from
		source = replySource(control[:controlLen])
		message, client := s.options.Load().unwrap(in[:n], from.Addr())
		out = answer(out[:0], message, client, false)
		if len(out) > 0 {
			p.send(out, source, sender)
		}
	}
}

// send drops a reply that cannot be sent, as the network might have.
func (p portableSocket) send(reply, source []byte, to netip.AddrPort) {
	_, _, err := p.conn.WriteMsgUDPAddrPort(reply, source, to)
	if err != nil && source != nil {
		_, _ = p.conn.WriteToUDPAddrPort(reply, to)
	}
}

// replySource returns the control message that sends a reply from the address
// that was asked. A client drops a reply from any other.
func replySource(control []byte) []byte {
	if len(control) == 0 {
		return nil
	}
	var (
		v4 ipv4.ControlMessage
		v6 ipv6.ControlMessage
	)
	if v6.Parse(control) == nil && v6.Dst != nil {
		if v6.Dst.To4() == nil {
			return (&ipv6.ControlMessage{Src: v6.Dst}).Marshal()
		}
		v4.Dst = v6.Dst
	} else if v4.Parse(control) != nil {
		return nil
	}
	return (&ipv4.ControlMessage{Src: v4.Dst}).Marshal()
}
