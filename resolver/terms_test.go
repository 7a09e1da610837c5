package resolver

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/internal/rig"
	"github.com/zoneferry/zoneferry/internal/sample"
	"github.com/zoneferry/zoneferry/resolver/internal/upstream"
)

const testLease = 30 * time.Second

func withLease(c *Config) { c.Lease = testLease }

// onTerms makes answer a cluster's, fetched under a stamp from topic.
func onTerms(topic *lease.Topic, terms lease.Terms, reply upstream.Reply, answer func(request) (result, error)) func(request) (result, error) {
	return func(req request) (result, error) {
		terms.Stamp = topic.Stamp()
		res, err := answer(req)
		res.setTerms(terms, reply, req.table.Hold)
		return res, err
	}
}

// beside adds a record to the additional section, or to the chain.
func beside(record string, chain bool) func(request) (result, error) {
	return func(req request) (result, error) {
		res, _ := gives("0 A 10.0.0.1")(req)
		rr, err := dns.NewRR(record)
		if chain {
			res.Chain = append(res.Chain, rr)
		} else {
			res.Additional = append(res.Additional, rr)
		}
		return res, err
	}
}

func TestTermsDecideHowLongAnAnswerIsKept(t *testing.T) {
	covered, plain := lease.Terms{Covered: true}, gives("0 A 10.0.0.1")
	nxdomain := &dns.Msg{MsgHdr: dns.MsgHdr{Rcode: dns.RcodeNameError}}
	for name, c := range map[string]struct {
		terms  lease.Terms
		reply  upstream.Reply
		answer func(request) (result, error)
		want   time.Duration
	}{
		"not watched":        {answer: plain, want: time.Second},
		"watched":            {terms: covered, answer: plain, want: testLease},
		"a longer TTL":       {terms: covered, answer: gives("90 A 10.0.0.1"), want: 90 * time.Second},
		"just changed":       {terms: lease.Terms{Covered: true, Settling: true}, answer: gives("90 A 10.0.0.1"), want: 25 * time.Millisecond},
		"NXDOMAIN":           {terms: covered, reply: upstream.Reply{Msg: nxdomain}, answer: denies(0), want: testLease},
		"NXDOMAIN by ACLs":   {terms: covered, reply: upstream.Reply{Msg: nxdomain, Denied: true}, answer: denies(90), want: time.Second},
		"perhaps partial":    {terms: covered, reply: upstream.Reply{Partial: true}, answer: plain, want: time.Second},
		"a node's address":   {terms: covered, answer: beside("n1.node.dc1.east.test. 0 A 10.0.0.2", false), want: testLease},
		"a chased address":   {terms: covered, answer: beside("db.example. 0 A 10.0.0.2", false), want: time.Second},
		"a chased host name": {terms: covered, answer: beside(web+" 0 CNAME db.example.", true), want: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, withLease, func(t *testing.T, r *Resolver, s *scripted) {
				s.set(0, onTerms(new(lease.Topic), c.terms, c.reply, c.answer))
				ask(t, r, web, dns.TypeA)
				time.Sleep(c.want - time.Millisecond)
				ask(t, r, web, dns.TypeA)
				s.wantFetches(t, 1)
				time.Sleep(time.Millisecond)
				ask(t, r, web, dns.TypeA)
				s.wantFetches(t, 2)
			})
		})
	}
}

func TestAChangeEndsAnAnswerWhateverItsTTL(t *testing.T) {
	virtually(t, withLease, func(t *testing.T, r *Resolver, s *scripted) {
		var topic lease.Topic
		s.set(0, onTerms(&topic, lease.Terms{}, upstream.Reply{}, gives("90 A 10.0.0.1")))
		ask(t, r, web, dns.TypeA)
		s.set(0, gives("0 A 10.0.0.2"))
		expect(t, ask(t, r, web, dns.TypeA), dns.RcodeSuccess, web+" A 10.0.0.1")
		topic.Bump()
		expect(t, ask(t, r, web, dns.TypeA), dns.RcodeSuccess, web+" A 10.0.0.2")
	})
}

func TestAnAnswerThatAChangeEndedStillStandsInForAFailure(t *testing.T) {
	virtually(t, withLease, func(t *testing.T, r *Resolver, s *scripted) {
		var topic lease.Topic
		s.set(0, onTerms(&topic, lease.Terms{Covered: true}, upstream.Reply{}, gives("0 A 10.0.0.1")))
		ask(t, r, web, dns.TypeA)
		topic.Bump()
		s.set(0, fails)
		m := ask(t, r, web, dns.TypeA)
		if expect(t, m, dns.RcodeSuccess, web+" A 10.0.0.1"); reason(m).InfoCode != dns.ExtendedErrorCodeStaleAnswer {
			t.Errorf("reason %v", reason(m))
		}
	})
}

// recorder is a tracker that covers every name with one topic.
type recorder struct {
	topic lease.Topic
	mu    sync.Mutex
	last  string
}

func (r *recorder) Track(name string) lease.Terms {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = name
	return lease.Terms{Stamp: r.topic.Stamp(), Covered: true}
}

func (r *recorder) EndLeases() { r.topic.Bump() }

// Until its next probe, an agent that has lost its token looks healthy.
func TestAnNXDOMAINLosesItsLeaseWhenItsUpstreamTurnsOutToBeDenied(t *testing.T) {
	agent := rig.StartUpstream(t, rig.Records(t, "consul.service.consul. 0 A 10.0.0.9"))
	east := consulAt(agent.Addr, "east.test.")
	east.Changes = new(recorder)
	cfg := defaults(east)
	cfg.Hold, cfg.Lease = 0, time.Hour
	r := start(t, cfg)
	expect(t, ask(t, r, web, dns.TypeA), dns.RcodeNameError)
	agent.Handle(rig.Records(t, "web.service.consul. 0 A 10.0.0.1")) // fails the probe, and shows a new fetch
	rig.Eventually(t, func() error {
		if ask(t, r, web, dns.TypeA).Rcode == dns.RcodeNameError {
			return errors.New("the NXDOMAIN is still kept")
		}
		return nil
	})
}

func TestTheTrackerHearsTheClustersNameAndEachAskOnce(t *testing.T) {
	tracker := new(recorder)
	east := consulAt(startSample(t, sample.East()).Addr(), "east.test.")
	east.Changes, east.ShortNames = tracker, true
	cfg := defaults(east)
	cfg.Hold, cfg.Lease = 0, time.Hour
	r := start(t, cfg)
	for range 3 {
		ask(t, r, "WEB.east.test.", dns.TypeA)
	}
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	if asks, hits := tracker.topic.TakeAsks(), r.Status().Queries.Hits; tracker.last != "web.service.consul." || asks != 3 || hits != 2 {
		t.Errorf("tracked %q, with %d asks and %d hits", tracker.last, asks, hits)
	}
}
