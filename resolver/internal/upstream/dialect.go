package upstream

import "github.com/miekg/dns"

// Dialect holds what differs between kinds of DNS server.
type Dialect struct {
	// Probe is a question that only a working server can answer.
	Probe Question
	// TCPFirst makes the transport "auto" try TCP before UDP.
	TCPFirst bool
	// Trimmed reports whether the server may have left records out of a reply
	// of size bytes without setting TC. It is nil if the server never does.
	Trimmed func(reply *dns.Msg, size int, tcp bool) bool
	// Denial says why NXDOMAIN for the probe means that the server hides names.
	// It is empty if NXDOMAIN means no such thing.
	Denial string
}

// Plain returns the dialect of an ordinary DNS server that serves zone.
func Plain(zone string) Dialect {
	return Dialect{Probe: Question{Name: zone, Type: dns.TypeSOA}}
}
