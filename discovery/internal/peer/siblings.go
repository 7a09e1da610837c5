package peer

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/zoneferry/zoneferry/internal/backoff"
	peerv1 "github.com/zoneferry/zoneferry/proto/zoneferry/peer/v1"
)

const (
	siblingEvery = 2 * time.Second
	// At start, this many tries that reach no other replica mean that there is
	// none. With one other behind a random balancer, 1 start in 65,536 errs,
	// and is put right by the next read.
	firstTries = 16
	// Once a sibling has been seen, reaching ourselves is worth a few more.
	laterTries = 3
	tryGap     = 20 * time.Millisecond

	// A newcomer greets this many of its configured peers. One would do, if it
	// is up.
	greeted = 3
	// It stops after this many tries in a row that reach no new replica, for
	// each of the first few that it has met.
	greetRepeats, greetCounted = 8, 6
)

// followSiblings shares introductions with the other replicas of our cluster.
// A newcomer reaches only one of them through the balancer, and a replica that
// starts with no peers configured has nobody else to learn from.
func (f *Federation) followSiblings() {
	first, done := context.WithTimeout(f.ctx, startupWait-upkeep/2)
	var greeting sync.WaitGroup
	f.mu.Lock()
	for _, addr := range f.settings.Peers[:min(len(f.settings.Peers), greeted)] {
		greeting.Go(func() { f.greet(first, addr) })
	}
	f.mu.Unlock()
	seen := f.readSiblings(first, firstTries, true)
	greeting.Wait()
	done()
	f.mu.Lock()
	f.siblingsRead = true
	f.mu.Unlock()
	f.changed()

	for backoff.Sleep(f.ctx, siblingEvery/2+rand.N(siblingEvery)) {
		tries := 1
		if seen {
			tries = laterTries
		}
		seen = f.readSiblings(f.ctx, tries, false) || seen
	}
}

// greet gives our address to each replica behind a peer's. Without that, and
// with no third cluster to tell them, they would deny our names until their
// next read of a sibling.
func (f *Federation) greet(ctx context.Context, addr string) {
	if f.cfg.Advertise == "" || f.cfg.Advertise == addr {
		return
	}
	met := map[uint64]bool{}
	for repeats := 0; repeats < greetRepeats*min(max(len(met), 1), greetCounted) && backoff.Sleep(ctx, tryGap); repeats++ {
		if snapshot, err := f.readOnce(ctx, addr); err == nil && !met[snapshot.GetReplicaId()] {
			met[snapshot.GetReplicaId()], repeats = true, -1
		}
	}
}

// readSiblings reports whether it reached another replica. At start it goes on
// past replicas that are starting too.
func (f *Federation) readSiblings(ctx context.Context, tries int, starting bool) (seen bool) {
	f.mu.Lock()
	addr := cmp.Or(f.settings.Replicas, f.cfg.Advertise)
	f.mu.Unlock()
	if addr == "" || addr == f.cfg.Listener.Addr().String() { // no other replica can be there
		return false
	}
	for range tries {
		snapshot, err := f.readOnce(ctx, addr)
		if err != nil {
			f.log.Debug("no replica was reached", "address", addr, "problem", describe(err))
		} else if snapshot.GetReplicaId() != f.replicaID {
			seen = true
			list := f.screen(bySibling, snapshot.GetPeers())
			f.mu.Lock()
			f.introduce(&list)
			f.mu.Unlock()
			if !starting || !snapshot.GetStarting() {
				break
			}
		}
		if !backoff.Sleep(ctx, tryGap) {
			break
		}
	}
	return seen
}

// readOnce trades introductions on a fresh connection, so that the balancer
// chooses afresh.
func (f *Federation) readOnce(ctx context.Context, addr string) (*peerv1.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	conn, _, err := f.dial(ctx, addr, true)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	stream, err := peerv1.NewPeerServiceClient(conn).Watch(ctx, &peerv1.WatchRequest{IntroductionsOnly: true, Advertise: f.cfg.Advertise})
	if err != nil {
		return nil, conn.explain(err)
	}
	event, err := stream.Recv()
	if err != nil {
		return nil, conn.explain(err)
	}
	return event.GetSnapshot(), checkSnapshot(event.GetSnapshot())
}
