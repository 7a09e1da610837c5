package consul

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	tick = 200 * time.Millisecond
	// secondAskWithin makes a name worth a watch. It is also the time over
	// which demand is averaged.
	secondAskWithin = 10 * time.Second
	// unusedFor ends a watch; forgetAfter ends the counting too.
	unusedFor   = time.Minute
	forgetAfter = 10 * time.Minute
	// Watches start a few at a time, so that replicas that share Consul's limit
	// on connections find it gently.
	startsPerTick = 16
	// A cancelled watch may keep its place in that limit for a while, so swaps
	// are rare, and only for a clearly greater demand. The margin is more than
	// one look-up, with its A and AAAA, can muster.
	swapsPerTick = 1
	swapFactor   = 1.5
	swapMargin   = 3
)

// schedule keeps the watches on the services that are asked for most.
func (w *Watcher) schedule(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			w.mu.Lock()
			w.rebalance(ctx, now)
			w.mu.Unlock()
		case <-ctx.Done():
			return
		}
	}
}

func (w *Watcher) rebalance(ctx context.Context, now time.Time) {
	healthy := w.problem() == ""
	watchable := func(s *service) bool { return healthy && s.wanted && w.leads(s.key.datacenter) }
	for _, s := range w.watched {
		if s.tally(now); !watchable(s) {
			w.unwatch(s)
		}
	}
	var waiting []*service
	for _, s := range w.candidates.Values() {
		if s.tally(now); min(now.Sub(s.lastAsk), now.Sub(s.trackedAt)) > forgetAfter {
			w.candidates.Remove(s.key)
		} else if watchable(s) && now.After(s.retryAt) {
			waiting = append(waiting, s)
		}
	}
	if now.Before(w.pausedUntil) {
		return
	}
	byDemand := func(a, b *service) int { return cmp.Compare(a.demand, b.demand) }
	slices.SortFunc(waiting, func(a, b *service) int { return byDemand(b, a) })
	swaps := swapsPerTick
	for _, s := range waiting[:min(len(waiting), startsPerTick)] {
		if w.running < w.cfg.MaxWatches {
			w.startWatch(ctx, s)
			continue
		}
		if swaps--; swaps < 0 || len(w.watched) < w.cfg.MaxWatches {
			return
		}
		// Its place is free by the next tick, once its connection has closed.
		if least := slices.MinFunc(slices.Collect(maps.Values(w.watched)), byDemand); s.demand > swapFactor*least.demand+swapMargin {
			w.unwatch(least)
		}
	}
}

// tally takes in the asks since the last tick.
func (s *service) tally(now time.Time) {
	asks := s.topic.TakeAsks()
	s.demand = s.demand*math.Exp(-float64(tick)/float64(secondAskWithin)) + float64(asks)
	// A peer's hits are out of sight. Its lease counts as the query each second
	// that it would send without one.
	held := s.topic.Holders(now)
	s.demand += float64(held) * tick.Seconds()
	if asks > 0 || held > 0 {
		s.wanted = s.wanted || asks > 1 || now.Sub(s.lastAsk) <= secondAskWithin
		s.lastAsk = now
	} else if now.Sub(s.lastAsk) > unusedFor {
		s.wanted = false
	}
}

func (w *Watcher) startWatch(ctx context.Context, s *service) {
	w.candidates.Remove(s.key)
	w.watched[s.key] = s
	w.running++
	ctx, s.cancel = context.WithCancel(ctx)
	w.wg.Go(func() { w.runWatch(ctx, s) })
}

// unwatch ends a watch, and so its leases: nobody would hear of the next change.
func (w *Watcher) unwatch(s *service) {
	s.cancel()
	if !s.liveSince.IsZero() {
		s.liveSince = time.Time{}
		s.topic.Bump()
	}
	delete(w.watched, s.key)
	w.candidates.Add(s.key, s)
}
