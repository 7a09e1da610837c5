package resolver

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/resolver/internal/fetch"
	"github.com/zoneferry/zoneferry/resolver/internal/route"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// scripted is a source without sockets, so that tests can run on virtual time.
type scripted struct {
	mu      sync.Mutex
	fetches int
	delay   time.Duration
	isDown  bool
	answer  func(req source.Question) (source.Result, error)
}

func (s *scripted) Fetch(req source.Question) (source.Result, error) {
	s.mu.Lock()
	s.fetches++
	delay, answer := s.delay, s.answer
	s.mu.Unlock()
	if time.Sleep(min(delay, time.Until(req.Deadline))); !time.Now().Before(req.Deadline) {
		return source.Result{}, errors.New("no reply")
	}
	return answer(req)
}

func (s *scripted) Down() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isDown
}

func (s *scripted) Traits() source.Traits                 { return source.Traits{Local: true} }
func (s *scripted) Describe() (kind, name string)         { return "script", "test" }
func (s *scripted) UpstreamName(q source.Question) string { return q.Name }

func (s *scripted) set(delay time.Duration, answer func(source.Question) (source.Result, error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delay, s.answer = delay, answer
}

func (s *scripted) wantFetches(t *testing.T, want int) {
	t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fetches != want {
		t.Fatalf("%d fetches, want %d", s.fetches, want)
	}
}

// gives answers any name with one record, such as "30 A 10.0.0.1".
func gives(record string) func(source.Question) (source.Result, error) {
	return func(req source.Question) (source.Result, error) {
		rr, err := dns.NewRR(req.Name + " " + record)
		return source.Result{Records: wire.Records{Set: []dns.RR{rr}}}, err
	}
}

func denies(ttl uint32) func(source.Question) (source.Result, error) {
	return func(req source.Question) (source.Result, error) {
		soa := source.NewSOA(req.Zone, &dns.SOA{Hdr: dns.RR_Header{Ttl: 3600}, Minttl: ttl})
		return source.Result{Records: wire.Records{Traits: wire.Traits{Rcode: dns.RcodeNameError}, Authority: []dns.RR{soa}}}, nil
	}
}

func fails(source.Question) (source.Result, error) { return source.Result{}, errors.New("it broke") }

const scriptedWorkers = 96

// script routes a zone to a new scripted source, until the next call of Learn.
func script(r *Resolver, zone string) *scripted {
	s := &scripted{answer: gives("0 A 10.0.0.1")}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peers.specs = append(r.peers.specs, route.Spec{Zone: zone, Source: s, Origin: s, Queue: fetch.NewQueue(scriptedWorkers)})
	r.rebuild(false)
	return s
}

// virtually runs a test on virtual time, with one scripted zone.
func virtually(t *testing.T, change func(*Config), test func(*testing.T, *Resolver, *scripted)) {
	synctest.Test(t, func(t *testing.T) {
		cfg := defaults()
		if change != nil {
			change(&cfg)
		}
		r := start(t, cfg)
		test(t, r, script(r, "east.test."))
	})
}

func wantTTL(t *testing.T, records []dns.RR, want uint32) {
	t.Helper()
	if len(records) == 0 || records[0].Header().Ttl != want {
		t.Fatalf("got %v, want a TTL of %d", records, want)
	}
}
