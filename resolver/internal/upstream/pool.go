// Package upstream gets one question answered by a cluster's DNS servers,
// whichever of them and whichever transport works. It knows nothing of zones
// or caching. It may import our shared internal packages.
package upstream

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zoneferry/zoneferry/internal/report"
)

const (
	// MaxExchanges questions are worked on at once. Each may always hold two
	// sockets, so that a dead upstream cannot take the sockets needed to get
	// round it.
	MaxExchanges = 96
	// While fewer than spareSockets are busy, an exchange may open more than
	// two and let its losers finish.
	spareSockets = 128
	// maxSockets bounds busy and idle sockets together, give or take probes.
	maxSockets = 256
	// maxServers bounds the addresses in use, and with them the probes.
	maxServers = 32
)

// Config describes one cluster's servers.
type Config struct {
	Targets   []string        // host:port, or the path of a resolv.conf
	Updates   <-chan []string // lists that replace Targets; may be nil
	Transport string          // auto, tcp or udp
	Policy    string          // fastest, sequential or round_robin
	Dialect   Dialect
	Log       *slog.Logger
	// Denied, if set, is called when a server turns out to be denied by ACLs. It
	// may have been so since its last probe.
	Denied func()
}

// Pool is the servers of one cluster and what is known of their health.
type Pool struct {
	cfg     Config
	born    time.Time
	servers atomic.Pointer[[]*server]
	slots   chan struct{}

	populated chan struct{} // closed once there has been a server

	busy, idle atomic.Int32 // sockets
	turn       atomic.Uint32
	hedges     atomic.Uint64

	stop context.CancelFunc
	wg   sync.WaitGroup
}

// server is one address.
type server struct {
	addr   netip.AddrPort
	paths  []*path     // the preferred transport first
	denied atomic.Bool // its probe gets NXDOMAIN, which is how Consul denies a token
	judged chan struct{}
	judge  func() // closes judged, when the first probe has ended
	stop   context.CancelFunc

	mu       sync.Mutex
	deniedAt time.Time // when the probe that set denied was sent
}

// path is one transport to one server: the unit that works or fails.
type path struct {
	server *server
	tcp    bool

	down    atomic.Bool // the last probe failed
	blocked atomic.Bool // and got no reply at all, not even a refusal
	doubted atomic.Bool // the last thing heard of it was bad
	rtt     atomic.Int64
	heard   atomic.Int64 // when it last answered, since the pool was made
	problem atomic.Pointer[string]
	kick    chan struct{}

	attempts, failures atomic.Uint64

	mu     sync.Mutex
	idle   []*conn
	closed bool
}

// New starts resolving and probing the targets. It never fails: a name that
// does not resolve is logged and tried again.
func New(cfg Config) *Pool {
	ctx, stop := context.WithCancel(context.Background())
	p := &Pool{
		cfg: cfg, born: time.Now(), stop: stop,
		slots:     make(chan struct{}, MaxExchanges),
		populated: make(chan struct{}),
	}
	p.servers.Store(new([]*server))
	p.wg.Go(func() { p.followTargets(ctx) })
	return p
}

// Close stops the probes and closes idle sockets. Exchanges still work, so a
// reload loses none; their sockets close with them.
func (p *Pool) Close() {
	p.stop()
	p.wg.Wait()
}

// Down reports whether nothing is expected to answer.
func (p *Pool) Down() bool {
	servers := *p.servers.Load()
	for _, s := range servers {
		for _, path := range s.paths {
			// A server that fails the probe and still answers is not dead.
			if !path.down.Load() || !path.doubted.Load() {
				return false
			}
		}
	}
	return len(servers) > 0 || time.Since(p.born) > startupWait
}

// Report describes each path, and counts the hedges so far.
func (p *Pool) Report() (paths []report.Upstream, hedges uint64) {
	paths = []report.Upstream{}
	for _, s := range *p.servers.Load() {
		for _, path := range s.paths {
			u := report.Upstream{
				Address: s.addr.String(), Transport: path.network(), State: report.Up,
				RTTSeconds: time.Duration(path.rtt.Load()).Seconds(),
				Attempts:   path.attempts.Load(), Failures: path.failures.Load(),
			}
			if problem := path.problem.Load(); problem != nil && path.down.Load() {
				u.State, u.Problem = report.Down, *problem
			} else if s.denied.Load() {
				u.State, u.Problem = report.Denied, p.cfg.Dialect.Denial
			}
			paths = append(paths, u)
		}
	}
	return paths, p.hedges.Load()
}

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

// doubt sends the path to the back of its class and asks the probe to decide.
// One name's failure, such as an unknown datacenter, says nothing more.
func (p *path) doubt() {
	p.doubted.Store(true)
	select {
	case p.kick <- struct{}{}:
	default:
	}
}
