package peer

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/zoneferry/zoneferry/internal/dnsname"
)

const (
	// maxUnverified addresses from one introducer are dialled at a time.
	maxUnverified = 64
	// introductionLife is how long an address that never answers is expected
	// to, and how long it is dialled after it was last mentioned.
	introductionLife = time.Minute
	// repeatEvery renews the introductions of those who are still linked.
	repeatEvery = introductionLife / 3
	// minForget keeps a short cache.stale from turning a blip into a withdrawal.
	minForget = time.Minute

	// bySibling is the introducer that stands for our own replicas.
	bySibling = "a replica"
)

// introductions is the addresses that one party last gave us.
type introductions struct {
	by       string
	addrs    []string
	repeatAt time.Time
}

// screen drops, and reports, the addresses that we would never dial.
func (f *Federation) screen(by string, addrs []string) introductions {
	list := introductions{by: by}
	for _, addr := range addrs {
		if err := f.checkIntroduced(addr); err != nil {
			f.refusals.add(by, fmt.Sprintf("ignored an introduction to %.100q: %v", addr, err))
		} else if addr != f.cfg.Advertise {
			list.addrs = append(list.addrs, addr)
		}
	}
	return list
}

func (f *Federation) checkIntroduced(addr string) error {
	if ip, err := netip.ParseAddrPort(addr); err == nil && ip.Port() != 0 {
		return f.checkIP(ip.Addr())
	}
	host, port, _ := strings.Cut(addr, ":")
	_, hostErr := dnsname.ParseZone(host)
	if ip, err := netip.ParseAddrPort("0.0.0.0:" + port); err != nil || ip.Port() == 0 || hostErr != nil || host != strings.TrimSpace(host) {
		return errors.New("it is not a host and port")
	}
	return nil
}

// checkIP keeps a peer from aiming us at this machine or at a cloud's metadata
// service. It is applied again to whatever a host name resolves to.
func (f *Federation) checkIP(ip netip.Addr) error {
	switch ip = ip.Unmap(); {
	case ip.IsLinkLocalUnicast(), ip.Zone() != "":
		return errors.New("it is link-local")
	case ip.IsUnspecified(), ip.IsMulticast():
		return errors.New("it is not one machine's address")
	case ip.IsLoopback():
		own := hostOf(f.cfg.Advertise)
		if ownIP, _ := netip.ParseAddr(own); !ownIP.IsLoopback() && own != "localhost" {
			return errors.New("it is loopback, and our advertised address is not")
		}
	}
	return nil
}

// introduce dials the addresses that are new. The caller holds mu.
func (f *Federation) introduce(list *introductions) {
	now := time.Now()
	list.repeatAt = now.Add(repeatEvery)
	unverified := -1
	for _, addr := range list.addrs {
		p := f.peers[addr]
		if p == nil {
			if unverified < 0 {
				unverified = f.unverifiedBy(list.by)
			}
			if unverified >= maxUnverified || len(f.peers) >= maxPeers {
				list.repeatAt = now // as soon as there may be room
				continue
			}
			unverified++
			p = f.addPeer(addr, list.by)
		}
		p.mentioned = now
		if list.by == bySibling && !p.heard {
			// A replica has heard it, so it is real, however long it takes us.
			if !p.awaited {
				f.changed()
			}
			p.introduced, p.awaited = now, true
		}
	}
}

func (f *Federation) unverifiedBy(introducer string) int {
	n := 0
	for _, p := range f.peers {
		if !p.heard && p.introducer == introducer {
			n++
		}
	}
	return n
}

// addPeer starts to dial an address. The caller holds mu.
func (f *Federation) addPeer(addr, introducer string) *peer {
	now := time.Now()
	p := &peer{
		f: f, addr: addr, introducer: introducer, introduced: now, mentioned: now, awaited: true,
		retryNow: make(chan struct{}, 1), next: make(chan struct{}),
	}
	p.down.Store(true)
	ctx, stop := context.WithCancel(f.ctx)
	f.peers[addr], p.stop = p, stop
	if ctx.Err() == nil {
		f.wg.Go(func() { p.keepLinked(ctx) })
	}
	f.changed()
	return p
}

// tend repeats introductions that are due, and forgets what has been silent.
func (f *Federation) tend(now time.Time) {
	subscribers := f.server.subscribers()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.expecting && now.Sub(f.born) > redialWait {
		f.expecting = false
		f.changed()
	}
	for _, s := range subscribers {
		if now.After(s.introduces.repeatAt) {
			f.introduce(&s.introduces)
		}
	}
	for _, p := range f.peers {
		switch {
		case p.live:
			if now.After(p.introduces.repeatAt) {
				f.introduce(&p.introduces)
			}
		case p.configured:
		case p.heard && now.Sub(p.lost) > max(f.settings.Forget, minForget):
			f.log.Warn("forgetting an unreachable peer and its zones", "peer", p.addr, "zones", zoneNames(p.zones))
			f.forget(p)
		case !p.heard && (p.introducer == "" || now.Sub(p.mentioned) > introductionLife):
			f.forget(p)
		case p.awaited && now.Sub(p.introduced) > introductionLife:
			p.awaited = false
			f.changed()
		}
	}
}

func (f *Federation) forget(p *peer) {
	p.stop()
	delete(f.peers, p.addr)
	f.changed()
}
