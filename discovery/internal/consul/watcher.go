// Package consul follows one cluster's HTTP API: it hears of changes to the
// services in use, and finds the cluster's DNS servers. Whenever it cannot be
// sure of hearing, it says so, and answers fall back to being kept by time.
// It may import lease, dnsname, backoff and report.
package consul

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/zoneferry/zoneferry/internal/backoff"
	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/internal/report"
)

const (
	// settle is how long after a change a follower's DNS may still show the old
	// state. About 100 ms has been measured.
	settle = time.Second
	// maxCandidates bounds the unwatched services whose demand is counted.
	maxCandidates = 8192
)

// Config says how to reach one cluster's API.
type Config struct {
	Address                                          string // a URL
	TokenFile, CAFile, CertFile, KeyFile, ServerName string
	// FromEnvironment lets CONSUL_* variables fill in what is unset.
	FromEnvironment bool

	Domain     string // of the cluster's DNS
	MaxWatches int

	Upstreams  []string // configured DNS servers, to which any that are found are added
	DNSService string
	DNSPort    int
}

// Watcher follows one cluster's API.
type Watcher struct {
	cfg       Config
	log       *slog.Logger
	client    *client
	queries   *preparedQueries
	upstreams chan []string
	stop      context.CancelFunc
	wg        sync.WaitGroup

	mu          sync.Mutex
	watched     map[key]*service
	candidates  *simplelru.LRU[key, *service]
	running     int // watch goroutines, which outlast their place in watched
	datacenters []string
	leaderSeen  map[string]time.Time // by datacenter; "" is the API's own
	unreachable string               // why the API showed no leader
	blind       string               // why its results cannot be trusted
	unchecked   string               // why no check of that has succeeded yet
	reported    string               // the problem that was last logged
	pause       backoff.Backoff      // of new watches, after Consul turned one away
	pausedUntil time.Time
	changes     uint64
	noServers   string // why DNSService gives none
}

// service is a name that has been asked for. All but topic is guarded by
// Watcher.mu.
type service struct {
	key   key
	topic lease.Topic

	demand    float64 // recent asks, decayed
	lastAsk   time.Time
	trackedAt time.Time // of the last fetch, whose reply may be yet to count
	wanted    bool      // it was asked for twice in a short time

	cancel    context.CancelFunc
	liveSince time.Time // zero until the watch's first result
	changedAt time.Time
	filtered  bool
	hasAlias  bool
	retry     backoff.Backoff
	retryAt   time.Time
}

// Start begins to follow the API. It never fails and never waits for it.
func Start(cfg Config, log *slog.Logger) *Watcher {
	return start(cfg, log, newClient(cfg))
}

func start(cfg Config, log *slog.Logger, client *client) *Watcher {
	ctx, stop := context.WithCancel(context.Background())
	w := &Watcher{
		cfg: cfg, log: log, client: client, upstreams: make(chan []string, 1), stop: stop,
		queries: newPreparedQueries(client.control),
		watched: map[key]*service{}, leaderSeen: map[string]time.Time{},
		unreachable: starting, unchecked: starting, reported: starting,
	}
	w.candidates, _ = simplelru.NewLRU[key, *service](maxCandidates, nil) // fails only for a size below 1
	if cfg.MaxWatches > 0 {
		w.wg.Go(func() { w.followLeader(ctx) })
		w.wg.Go(func() { w.followRemoteLeaders(ctx) })
		w.wg.Go(func() { w.followAccess(ctx) })
		w.wg.Go(func() { w.schedule(ctx) })
		w.wg.Go(func() { w.queries.run(ctx) })
	}
	if cfg.DNSService != "" {
		w.wg.Go(func() { w.followDNSService(ctx) })
	} else if len(cfg.Upstreams) == 0 {
		w.wg.Go(func() { w.followAgent(ctx) })
	}
	return w
}

// Close ends the watches, and with them every lease.
func (w *Watcher) Close() {
	w.stop()
	w.wg.Wait()
	w.client.close()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.watched {
		w.unwatch(s)
	}
}

// Upstreams delivers the cluster's DNS servers whenever they change. It is for
// one reader, who gets only the latest list.
func (w *Watcher) Upstreams() <-chan []string { return w.upstreams }

// Track says on what terms the answer that is about to be fetched may be kept.
// It counts no demand: each reply does that, through the stamp's topic.
func (w *Watcher) Track(name string) lease.Terms {
	if w.cfg.MaxWatches == 0 {
		return lease.Terms{}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	terms := lease.Terms{Datacenters: w.datacenters}
	form := parseName(name, w.cfg.Domain, w.datacenters)
	if query, ok := preparedQueryKey(form); ok {
		if query.datacenter == "" || slices.Contains(w.datacenters, query.datacenter) {
			terms.Unordered = w.queries.unordered(query)
		}
		return terms
	}
	k, ok := serviceKey(form)
	if !ok {
		return terms
	}
	s := w.watched[k]
	if s == nil {
		if s, ok = w.candidates.Get(k); !ok {
			s = &service{key: k}
			w.candidates.Add(k, s)
		}
	}
	s.trackedAt = time.Now()
	terms.Stamp = s.topic.Stamp()
	terms.Covered = s.covered()
	terms.Settling = time.Since(s.changedAt) < settle
	return terms
}

// EndLeases ends the stamps of every watched service.
func (w *Watcher) EndLeases() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.watched {
		s.topic.Bump()
	}
}

// covered waits out a watch's first moments, since a change just before it
// began would be neither reported nor, perhaps, visible in DNS.
func (s *service) covered() bool {
	return !s.liveSince.IsZero() && !s.filtered && !s.hasAlias && time.Since(s.liveSince) >= settle
}

// Report describes the API and the watches.
func (w *Watcher) Report() *report.API {
	w.mu.Lock()
	defer w.mu.Unlock()
	status := &report.API{Address: w.client.address, State: report.Up, MaxWatches: w.cfg.MaxWatches, Changes: w.changes, Watches: []report.Watch{}}
	status.UpstreamsProblem = w.noServers
	if w.cfg.MaxWatches == 0 {
		status.State = report.Off
	} else if w.reported != "" {
		status.State, status.Problem = report.Down, w.reported
		if w.reported == w.blind {
			status.State = report.Denied
		}
	}
	for k, s := range w.watched {
		status.Watches = append(status.Watches, report.Watch{Service: k.name, Datacenter: k.datacenter, Connect: k.connect, Leasing: s.covered()})
	}
	slices.SortFunc(status.Watches, func(a, b report.Watch) int {
		return strings.Compare(a.Service+"."+a.Datacenter, b.Service+"."+b.Datacenter)
	})
	return status
}
