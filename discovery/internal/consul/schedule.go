package consul

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/zoneferry/zoneferry/internal/backoff"
	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/internal/report"
)

const (
	tick = 200 * time.Millisecond
	// maxCandidates bounds the unwatched services whose demand is counted.
	maxCandidates = 8192
	// Watches start a few at a time, so that replicas that share Consul's limit
	// on connections do not overshoot it by much.
	startsPerTick = 16
	// A cancelled watch may count against that limit for a while. So at most one
	// watch is replaced in each tick, and only by a service whose demand exceeds
	// swapFactor times its own plus swapMargin. The margin is more than the two
	// queries, A and AAAA, of a single lookup.
	swapFactor = 1.5
	swapMargin = 3
)

// scheduler keeps the watches on the services that are asked for most. It may
// take apiHealth.mu while it holds its own lock, never the other way round.
type scheduler struct {
	maxWatches int
	client     *api.Client
	health     *apiHealth
	log        *slog.Logger
	watches    sync.WaitGroup

	mu         sync.Mutex
	watched    map[key]*service
	candidates *simplelru.LRU[key, *service]
	running    int // watch goroutines; one may still run after it has left watched
	changes    uint64
	// No watch starts for a while after Consul has turned one away.
	pause       backoff.Backoff
	pausedUntil time.Time
}

func newScheduler(maxWatches int, client *api.Client, health *apiHealth, log *slog.Logger) *scheduler {
	candidates, _ := simplelru.NewLRU[key, *service](maxCandidates, nil) // fails only for a size below 1
	return &scheduler{
		maxWatches: maxWatches,
		client:     client,
		health:     health,
		log:        log,
		watched:    map[key]*service{},
		candidates: candidates,
	}
}

// track returns the terms for a service, and makes it a candidate for a watch.
func (sc *scheduler) track(k key) lease.Terms {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	s, known := sc.watched[k]
	if !known {
		s, known = sc.candidates.Get(k)
	}
	if !known {
		s = &service{key: k}
		sc.candidates.Add(k, s)
	}
	s.trackedAt = time.Now()
	return lease.Terms{
		Stamp:    s.topic.Stamp(),
		Covered:  s.covered(),
		Settling: time.Since(s.changedAt) < settle,
	}
}

// run schedules watches until ctx ends. It then ends them, and their leases.
func (sc *scheduler) run(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			sc.rebalance(ctx, now)
		case <-ctx.Done():
			sc.unwatchAll()
			sc.watches.Wait()
			return
		}
	}
}

// rebalance stops the watches that are unwanted or cannot be trusted, and
// starts others.
func (sc *scheduler) rebalance(ctx context.Context, now time.Time) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	healthy := sc.health.evaluate()
	watchable := func(s *service) bool {
		return healthy && s.wanted && sc.health.hasLeader(s.key.datacenter)
	}
	for _, s := range sc.watched {
		s.updateDemand(now)
		if !watchable(s) {
			sc.unwatch(s)
		}
	}
	var waiting []*service
	for _, s := range sc.candidates.Values() {
		s.updateDemand(now)
		if s.abandoned(now) {
			sc.candidates.Remove(s.key)
		} else if watchable(s) && now.After(s.retryAt) {
			waiting = append(waiting, s)
		}
	}
	if now.Before(sc.pausedUntil) {
		return
	}
	slices.SortFunc(waiting, func(a, b *service) int { return byDemand(b, a) })
	for _, s := range waiting[:min(len(waiting), startsPerTick)] {
		if sc.running >= sc.maxWatches {
			sc.makeRoomFor(s)
			return
		}
		sc.startWatch(ctx, s)
	}
}

func byDemand(a, b *service) int { return cmp.Compare(a.demand, b.demand) }

// makeRoomFor stops the least used watch if s is in much greater demand. The
// place is free by the next tick, once that watch's connection has closed. The
// caller holds mu.
func (sc *scheduler) makeRoomFor(s *service) {
	if len(sc.watched) < sc.maxWatches {
		return // A watch is stopping already.
	}
	least := slices.MinFunc(slices.Collect(maps.Values(sc.watched)), byDemand)
	if s.demand > swapFactor*least.demand+swapMargin {
		sc.unwatch(least)
	}
}

// startWatch turns a candidate into a watched service. The caller holds mu.
func (sc *scheduler) startWatch(ctx context.Context, s *service) {
	sc.candidates.Remove(s.key)
	sc.watched[s.key] = s
	sc.running++
	ctx, s.cancel = context.WithCancel(ctx)
	sc.watches.Go(func() { sc.runWatch(ctx, s) })
}

// unwatch ends a watch. It ends the leases too, because nobody would hear of
// the next change. The caller holds mu.
func (sc *scheduler) unwatch(s *service) {
	s.cancel()
	if !s.liveSince.IsZero() {
		s.liveSince = time.Time{}
		s.topic.Bump()
	}
	delete(sc.watched, s.key)
	sc.candidates.Add(s.key, s)
}

func (sc *scheduler) unwatchAll() {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	for _, s := range sc.watched {
		sc.unwatch(s)
	}
}

func (sc *scheduler) endLeases() {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	for _, s := range sc.watched {
		s.topic.Bump()
	}
}

// datacentersInDemand returns the real datacenters that wanted services name.
func (sc *scheduler) datacentersInDemand() []string {
	known := sc.health.knownDatacenters()
	sc.mu.Lock()
	defer sc.mu.Unlock()
	var inDemand []string
	for _, s := range slices.AppendSeq(sc.candidates.Values(), maps.Values(sc.watched)) {
		datacenter := s.key.datacenter
		if s.wanted && slices.Contains(known, datacenter) && !slices.Contains(inDemand, datacenter) {
			inDemand = append(inDemand, datacenter)
		}
	}
	return inDemand
}

// report lists the watches, and counts the changes that they have seen.
func (sc *scheduler) report() (watches []report.Watch, changes uint64) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	watches = []report.Watch{}
	for k, s := range sc.watched {
		watches = append(watches, report.Watch{
			Service:    k.name,
			Datacenter: k.datacenter,
			Connect:    k.connect,
			Leasing:    s.covered(),
		})
	}
	slices.SortFunc(watches, func(a, b report.Watch) int {
		return strings.Compare(a.Service+"."+a.Datacenter, b.Service+"."+b.Datacenter)
	})
	return watches, sc.changes
}
