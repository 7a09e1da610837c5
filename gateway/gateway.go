// Package gateway runs a zoneferry gateway: it checks the configuration, binds
// the sockets, connects them to the resolver, and owns start-up, reload and
// shutdown. It is the package to embed. It may import resolver, discovery and
// the shared internal packages.
package gateway

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zoneferry/zoneferry/discovery"
	"github.com/zoneferry/zoneferry/gateway/internal/admin"
	"github.com/zoneferry/zoneferry/gateway/internal/listen"
	"github.com/zoneferry/zoneferry/gateway/internal/logqueue"
	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver"
)

// Status is a gateway at one moment, as /status serves it.
type Status = report.Status

// Gateway is one replica. Its methods may be called from any goroutine.
type Gateway struct {
	log *slog.Logger
	// Two queues, so that a flood of queries cannot crowd out a warning.
	events, queryLog *logqueue.Queue
	born             time.Time
	resolver         *resolver.Resolver
	dns              *listen.Server
	admin            *admin.Server         // nil when it is off
	federation       *discovery.Federation // likewise

	serving  atomic.Bool
	draining atomic.Bool
	drain    chan struct{}

	mu       sync.Mutex
	cfg      Config
	watchers map[string]watcher // by cluster
	reloads  report.Reload
	closed   bool
}

// New checks cfg and binds every address, so that a taken port is an error
// here. It needs no upstream to be reachable. The caller must call
// [Gateway.Run], which releases everything when it returns.
func New(cfg Config, log *slog.Logger) (*Gateway, error) {
	cfg, err := cfg.Normalize()
	if err != nil {
		return nil, err
	}
	g := &Gateway{events: logqueue.Start(log), queryLog: logqueue.Start(log), born: time.Now(), cfg: cfg, drain: make(chan struct{})}
	g.log = g.events.Logger
	if err := g.bind(); err != nil {
		g.closePorts()
		g.closeLogs()
		return nil, err
	}
	g.updateWatchers()
	g.resolver = resolver.New(g.resolverConfig(), g.log)
	return g, nil
}

func (g *Gateway) bind() (err error) {
	if g.dns, err = listen.Bind(g.cfg.Listen, listenOptions(g.cfg), g.log); err != nil {
		return err
	}
	if g.cfg.Admin != "" {
		listener, err := listen.TCP(g.cfg.Admin, "admin")
		if err != nil {
			return err
		}
		g.admin = admin.New(g.dns.Proxied(listener), admin.Gateway{
			Ready: g.ready, Status: g.Status,
			Allows: func(client netip.Addr) bool { return g.resolver.Allows(client) },
			Explain: func(ctx context.Context, name, qtype string, client netip.Addr) (report.Explanation, error) {
				return g.resolver.Explain(ctx, name, qtype, client)
			},
		}, g.log)
	}
	return g.bindFederation()
}

// Run serves until ctx ends or a drain is over. It then answers the queries
// that it has already read, which takes under 3 s, and returns.
func (g *Gateway) Run(ctx context.Context) {
	if g.federation != nil {
		g.mu.Lock()
		g.federation.Start(federationSettings(g.cfg))
		g.mu.Unlock()
	}
	g.dns.Start(g.open)
	g.serving.Store(true)
	if g.admin != nil {
		g.admin.Start()
	}
	status := g.Status()
	g.log.Info("serving", "listen", status.Listen, "admin", status.Admin, "zones", len(status.Zones))

	select {
	case <-ctx.Done():
	case <-g.drain:
		g.mu.Lock()
		wait := g.cfg.Drain
		g.mu.Unlock()
		g.log.Info("draining", "for", wait)
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	g.close()
	g.log.Info("stopped")
	g.closeLogs()
}

func (g *Gateway) closeLogs() {
	g.queryLog.Close()
	g.events.Close()
}

// Drain fails readiness and begins to move clients on. The gateway answers for
// the configured drain time, and then Run returns.
func (g *Gateway) Drain() {
	if !g.draining.Swap(true) {
		g.dns.Drain()
		if g.federation != nil {
			g.federation.Drain()
		}
		close(g.drain)
	}
}

func (g *Gateway) close() {
	g.Drain()
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.closePorts()
	if g.federation != nil {
		g.federation.Close()
	}
	g.resolver.Close()
	closeWatchers(g.watchers)
}

func (g *Gateway) closePorts() {
	if g.dns != nil {
		g.dns.Close()
	}
	if g.admin != nil {
		g.admin.Close()
	}
}

// ready depends on peers only at the start, and never on Consul: an outage there
// would take every replica out of the balancer, and the stale answers with them.
func (g *Gateway) ready() bool {
	return g.serving.Load() && !g.draining.Load() && (g.federation == nil || g.federation.Settled())
}

func (g *Gateway) open(stream bool, later listen.Later) listen.Answer {
	return g.resolver.NewSession(stream, later).Answer
}

// Status describes the gateway. Its addresses are the ones bound, with any
// port 0 filled in.
func (g *Gateway) Status() Status {
	status := Status{
		Ready: g.ready(), Draining: g.draining.Load(), UptimeSeconds: time.Since(g.born).Seconds(),
		Listen: g.dns.Addrs(), Resolver: g.resolver.Status(), TCP: g.dns.Report(),
		LogDropped: g.events.Dropped() + g.queryLog.Dropped(),
	}
	if g.admin != nil {
		status.Admin = g.admin.Addr()
	}
	if g.federation != nil {
		status.Federation = g.federation.Report()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	status.Reload = g.reloads
	for i, c := range status.Clusters {
		if w, ok := g.watchers[c.Name]; ok {
			status.Clusters[i].API = w.Report()
		}
	}
	return status
}
