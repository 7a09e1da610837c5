package upstream

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// server is one address.
type server struct {
	addr  netip.AddrPort
	paths []*path // the preferred transport first
	stop  context.CancelFunc

	probed     chan struct{} // closed when the first probe has ended
	markProbed func()        // closes probed, once

	suspect atomic.Bool // a copy of access.Suspect that needs no lock

	mu       sync.Mutex
	access   Access
	accessAt time.Time // when the probe that found access was sent
}

// path is one transport to one server: the unit that works or fails.
type path struct {
	server *server
	tcp    bool

	down     atomic.Bool            // the last probe failed
	blocked  atomic.Bool            // the last probe got no reply at all, not even a refusal
	doubted  atomic.Bool            // a query or probe has had trouble since the last good reply
	problem  atomic.Pointer[string] // why the last failed probe failed
	probeNow chan struct{}

	rtt        atomic.Int64 // the smoothed round trip, as a Duration
	lastAnswer atomic.Int64 // when it last answered, as a Duration since the pool was made

	attempts, failures atomic.Uint64

	mu     sync.Mutex
	idle   []*conn
	closed bool
}

func (p *path) roundTrip() time.Duration { return time.Duration(p.rtt.Load()) }

func (p *path) network() string {
	if p.tcp {
		return "tcp"
	}
	return "udp"
}

func (p *path) String() string { return p.server.addr.String() + "/" + p.network() }

// answered records a good reply that took rtt.
func (p *path) answered(rtt time.Duration) {
	if old := p.rtt.Load(); old > 0 {
		rtt = (7*time.Duration(old) + rtt) / 8 // RFC 6298's gain
	}
	p.rtt.Store(int64(rtt))
	p.doubted.Store(false)
}

// doubt puts the path behind the other paths that are up, and asks for a probe.
// It does not mark the path down, because the fault may lie with one name, such
// as one with an unknown datacenter.
func (p *path) doubt() {
	p.doubted.Store(true)
	select {
	case p.probeNow <- struct{}{}:
	default:
	}
}
