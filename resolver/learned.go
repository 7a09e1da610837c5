package resolver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/display"
	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/edns"
	"github.com/zoneferry/zoneferry/internal/remote"
	"github.com/zoneferry/zoneferry/internal/report"
)

// alternateAfter is the silence after which the next peer with the same zone is
// asked too. It allows for a round trip between continents and a miss there.
const alternateAfter = 250 * time.Millisecond

// peerFetches at once carry 5,000 misses a second over a round trip of 100 ms.
const peerFetches = 512

var errUnheard = errors.New("a known peer has not been heard from yet, and may have this name")

// learned is the source that asks other gateways.
type learned struct {
	remote.Zone
	peers []remote.Peer
	load  *share
}

// Learn replaces the routes that come from peers.
func (r *Resolver) Learn(routes remote.Routes) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remote = routes
	r.rebuild()
}

// addLearned adds the zones that nothing local has taken.
func (r *Resolver) addLearned(routes map[string]*route, old *table) {
	// One share for each peer, or a dead one with many zones would take many.
	loads := map[remote.Peer]*share{}
	for _, heard := range r.remote.Learned {
		if routes[heard.Name] != nil || slices.ContainsFunc(r.cfg.Groups, func(g Group) bool { return g.Zone == heard.Name }) {
			continue
		}
		first := heard.Peers[0]
		loads[first] = cmp.Or(loads[first], r.peerLoads[first], &share{maxWorkers: peerFetches})
		source := &learned{Zone: heard.Zone, peers: heard.Peers, load: loads[first]}
		if was, ok := old.sourceOf(heard.Name).(*learned); ok && was.Zone == source.Zone && slices.Equal(was.peers, source.peers) {
			source = was
		}
		routes[heard.Name] = &route{zone: heard.Name, source: source}
	}
	r.peerLoads = loads
}

// samePeers reports whether two sources are one cluster's, reached another way.
// Its answers then stay in the cache: a link often changes just before it fails.
func samePeers(a, b source) bool {
	x, _ := a.(*learned)
	y, _ := b.(*learned)
	return x != nil && y != nil && x.Zone == y.Zone && slices.ContainsFunc(x.peers, func(p remote.Peer) bool { return slices.Contains(y.peers, p) })
}

// mayBeLearned reports whether a name that a broad zone such as "." denies may
// belong to a peer that has not been heard.
func (t *table) mayBeLearned(name string) bool {
	if !t.unheard {
		return false
	}
	rt := t.routeOf(name)
	if rt == nil {
		return false
	}
	c, local := rt.source.(*cluster)
	return local && !c.Consul && slices.ContainsFunc(t.accept, func(suffix string) bool {
		return dnsname.Within(name, suffix) && dnsname.Within(suffix, rt.zone)
	})
}

func (l *learned) share() *share { return l.load }

func (l *learned) down() bool {
	return !slices.ContainsFunc(l.peers, func(p remote.Peer) bool { return !p.Down() })
}

func (l *learned) describe() (kind, name string) {
	addrs := make([]string, len(l.peers))
	for i, p := range l.peers {
		addrs[i] = p.Address()
	}
	return "peer", strings.Join(addrs, " ")
}

func (l *learned) fetch(req request) (result, error) {
	ctx, cancel := context.WithDeadline(context.Background(), req.deadline)
	defer cancel()
	if len(l.peers) == 1 {
		return l.ask(ctx, l.peers[0], req)
	}
	type outcome struct {
		res result
		err error
	}
	outcomes := make(chan outcome, len(l.peers))
	best := outcome{err: errors.New("no peer replied")}
	for asked, heard := 0, 0; heard < len(l.peers); {
		var silence <-chan time.Time
		if asked < len(l.peers) {
			p := l.peers[asked]
			go func() {
				res, err := l.ask(ctx, p, req)
				outcomes <- outcome{res, err}
			}()
			asked, silence = asked+1, time.After(alternateAfter)
		}
		select {
		case o := <-outcomes:
			if heard++; o.err == nil && !o.res.stale {
				return o.res, nil
			} else if best.err != nil {
				best = o
			}
		case <-silence:
		}
	}
	return best.res, best.err
}

func (l *learned) ask(ctx context.Context, p remote.Peer, req request) (res result, err error) {
	defer func() {
		if v := recover(); v != nil { // not always on the flight's goroutine
			err = fmt.Errorf("unusable reply: %v", v)
		}
		if err != nil {
			req.trace.Add(report.StepAttempt, "peer %s failed: %v", p.Address(), err)
			err = fmt.Errorf("peer %s: %w", p.Address(), err)
		}
	}()
	query, err := new(dns.Msg).SetQuestion(req.name, req.qtype).SetEdns0(dns.MaxMsgSize, false).Pack()
	if err != nil {
		return result{}, err
	}
	req.trace.Add(report.StepAttempt, "asking peer %s", p.Address())
	answer, err := p.Query(ctx, query)
	if err != nil {
		return result{}, err
	}
	if res, err = l.read(answer.Message, req); err != nil {
		return result{}, err
	}
	res.keepAtMost(answer.Keep)
	if res.leased = answer.Lease.Topic != nil; res.leased {
		res.stamps = append(res.stamps, answer.Lease)
	}
	req.trace.Add(report.StepAttempt, "peer %s answered %s; records: %d, kept for up to %s, leased: %t",
		p.Address(), dns.RcodeToString[int(res.Rcode)], len(res.Chain)+len(res.Set), answer.Keep, res.leased)
	return res, nil
}

// read takes from a peer's reply only what the peer has a say in.
func (l *learned) read(message []byte, req request) (res result, err error) {
	var m dns.Msg
	if m.Unpack(message) != nil || len(m.Question) != 1 || !strings.EqualFold(m.Question[0].Name, req.name) || m.Question[0].Qtype != req.qtype {
		return result{}, errors.New("malformed reply")
	}
	note := edns.Reason(&m)
	if m.Rcode != dns.RcodeSuccess && m.Rcode != dns.RcodeNameError {
		if note != nil && note.ExtraText != "" {
			return result{}, errors.New(display.Text(note.ExtraText))
		}
		return result{}, fmt.Errorf("answered rcode %d", m.Rcode)
	}
	if res.Records, err = sortRecords(&m, req.name, req.qtype); err != nil {
		return result{}, err
	}
	outside := func(rr dns.RR) bool { return !dnsname.Within(rr.Header().Name, l.Name) }
	res.Authority, res.Additional = slices.DeleteFunc(res.Authority, outside), slices.DeleteFunc(res.Additional, outside)
	repairDNS(&res.Records, req)
	prefix, _ := dnsname.Cut(req.name, l.Name)
	res.Authoritative, res.Ordered = l.Consul, res.Ordered || l.Consul && isQuery(prefix)
	if res.stale = note != nil && note.InfoCode == dns.ExtendedErrorCodeStaleAnswer; note != nil && !res.stale {
		res.Note = notePeerPartial
	}
	return res, nil
}
