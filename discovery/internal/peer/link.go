package peer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zoneferry/zoneferry/internal/backoff"
	"github.com/zoneferry/zoneferry/internal/certs"
	"github.com/zoneferry/zoneferry/internal/remote"
	peerv1 "github.com/zoneferry/zoneferry/proto/zoneferry/peer/v1"
)

const (
	heartbeatEvery = time.Second
	// silence ends a link, and so bounds how long a lease outlives a partition.
	silence = 3 * heartbeatEvery
	// When a link that worked ends, there is probably another replica. Queries
	// wait while it is redialled this many times, for this long at most.
	quickTries  = 8
	quickWindow = time.Second
	quickGap    = 30 * time.Millisecond

	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 5 * time.Second
)

var (
	errSilent  = errors.New("no heartbeat")
	errRotated = errors.New("our certificates changed")
)

// peer is one address, and what was last heard from it.
type peer struct {
	f          *Federation
	addr       string
	introducer string // empty if it came from the configuration
	stop       context.CancelFunc
	retryNow   chan struct{}
	down       atomic.Bool
	session    atomic.Pointer[session]

	// Guarded by Federation.mu.
	next                        chan struct{} // closed when there is a new session, or no hope of one
	links                       int           // that have worked so far
	configured, self            bool
	heard, live                 bool // it has ever sent a snapshot; it is linked now
	awaited                     bool // it is expected to have zones that we do not know
	introduced, mentioned, lost time.Time
	advertise, problem          string
	grant                       certs.Grant
	claims, zones               []remote.Zone // what it announced; what we accept of that
	introduces                  introductions
	rtt                         time.Duration
	distance                    int
}

// keepLinked dials and redials until ctx ends.
func (p *peer) keepLinked(ctx context.Context) {
	var (
		retry backoff.Backoff
		quick int
	)
	if p.introducer != "" {
		p.f.awaitTurn(ctx)
	}
	for {
		began := time.Now()
		worked, err := p.link(ctx)
		if ctx.Err() != nil {
			p.setDown(nil)
			return
		}
		refused, isRefusal := errors.AsType[refusal](err)
		if isRefusal {
			p.f.refusals.add(p.addr, refused.reason)
		}
		if worked && !isRefusal {
			retry.Reset()
			quick = quickTries
			p.expectRedial(err)
		}
		wait := rand.N(quickGap)
		if quick--; quick < 0 || isRefusal {
			quick, wait = 0, retry.Next(firstBackoff, maxBackoff)
			p.setDown(err)
		} else if errors.Is(err, errSilent) {
			p.setDown(err)
		} else if worked { // a link that ends at once must not spin
			wait += quickGap*4 - min(time.Since(began), quickGap*4)
		}
		select {
		case <-time.After(wait):
		case <-p.retryNow:
			backoff.Sleep(ctx, min(wait, firstBackoff-time.Since(began)))
		case <-ctx.Done():
		}
	}
}

// expectRedial gives the link that has just ended quickWindow to be replaced.
// If it is, the time is void: its replacement may be in a window of its own.
func (p *peer) expectRedial(err error) {
	p.f.mu.Lock()
	defer p.f.mu.Unlock()
	ended := p.links
	time.AfterFunc(quickWindow, func() {
		p.f.mu.Lock()
		defer p.f.mu.Unlock()
		if p.links == ended && !p.Down() {
			p.setDownLocked(err)
		}
	})
}

// setDown stops queries from waiting for a link.
func (p *peer) setDown(err error) {
	p.f.mu.Lock()
	defer p.f.mu.Unlock()
	p.setDownLocked(err)
}

func (p *peer) setDownLocked(err error) {
	f := p.f
	p.down.Store(true)
	p.wakeQueries()
	if p.live {
		p.live, p.lost = false, time.Now()
		f.changed()
	}
	if err == nil || f.ctx.Err() != nil {
		return
	}
	// Of a series of failures only the first is logged; refusals log themselves.
	if p.problem == "" {
		f.log.Warn("peer is unreachable", "peer", p.addr, "problem", describe(err))
	}
	p.problem = describe(err)
}

func (p *peer) wakeQueries() {
	close(p.next)
	p.next = make(chan struct{})
}

// link runs one connection to its end, and reports whether it ever worked.
func (p *peer) link(parent context.Context) (worked bool, err error) {
	f := p.f
	f.mu.Lock()
	trusted := p.configured || p.introducer == ""
	f.mu.Unlock()
	conn, v, err := f.dial(parent, p.addr, trusted)
	if err != nil {
		return false, err
	}
	ctx, end := context.WithCancelCause(parent)
	s := newSession(conn, end)
	defer func() {
		p.session.Store(nil)
		s.endLeases()
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		end(nil)
		f.wg.Go(func() { s.closeWhenIdle(parent) })
	}()
	defer context.AfterFunc(v.identity.current, func() { end(errRotated) })()
	watchdog := time.AfterFunc(handshakeTimeout, func() { end(errSilent); conn.Close() })
	defer watchdog.Stop()

	stream, err := s.client.Watch(ctx, &peerv1.WatchRequest{StreamId: s.id, Advertise: f.cfg.Advertise})
	for err == nil {
		var event *peerv1.WatchResponse
		if event, err = stream.Recv(); err != nil {
			break
		}
		watchdog.Reset(silence)
		s.invalidate(event.GetInvalidation().GetTopics())
		if snapshot := event.GetSnapshot(); snapshot != nil || !worked {
			if err := checkSnapshot(snapshot); err != nil {
				return worked, err
			}
			p.hear(snapshot, v, s)
			if !worked {
				worked = true
				f.wg.Go(func() { p.measure(ctx, conn) })
			}
		}
	}
	return worked, conn.explain(err)
}

func checkSnapshot(snapshot *peerv1.Snapshot) error {
	if snapshot == nil {
		return refusal{"its stream did not begin with a snapshot"}
	}
	if zones, peers := len(snapshot.GetZones()), len(snapshot.GetPeers()); zones > maxZones || peers > maxPeers {
		return refusal{fmt.Sprintf("it sent an oversized snapshot, of %d zones and %d peers; the limit is %d of each", zones, peers, maxZones)}
	}
	return nil
}

// hear replaces all that the peer said before. Its zones and its introductions
// are taken in together, so that there is no moment at which we believe that
// everyone has been heard.
func (p *peer) hear(snapshot *peerv1.Snapshot, v verified, s *session) {
	f := p.f
	introduces := f.screen(v.name(), snapshot.GetPeers())
	self := snapshot.GetReplicaId() == f.replicaID || f.cfg.Advertise != "" && snapshot.GetAdvertise() == f.cfg.Advertise
	var claims []remote.Zone
	for _, zone := range snapshot.GetZones() {
		if !self {
			claims = append(claims, remote.Zone{Name: zone.GetName(), Consul: zone.GetConsul(), ShortNames: zone.GetShortNames()})
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(claims, p.claims) || !p.live || !slices.Equal(v.grant.Zones, p.grant.Zones) {
		p.claims, p.grant = claims, v.grant
		f.judgeClaims(p)
		f.log.Info("heard from a peer", "peer", p.addr, "zones", zoneNames(p.zones))
		f.changed()
	} else if p.self != self || p.advertise != snapshot.GetAdvertise() {
		f.changed()
	}
	p.grant, p.self, p.advertise, p.introduces = v.grant, self, snapshot.GetAdvertise(), introduces
	p.heard, p.live, p.awaited, p.problem = true, true, false, ""
	f.expecting = f.expecting && self
	f.introduce(&p.introduces)
	if p.session.Swap(s) != s {
		p.links++
		p.down.Store(false)
		p.wakeQueries()
	}
}
