package resolver

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// scripted is a source without sockets, so that tests can run on virtual time.
type scripted struct {
	load share

	mu      sync.Mutex
	fetches int
	delay   time.Duration
	isDown  bool
	answer  func(req request) (result, error)
}

func (s *scripted) fetch(req request) (result, error) {
	s.mu.Lock()
	s.fetches++
	delay, answer := s.delay, s.answer
	s.mu.Unlock()
	if time.Sleep(min(delay, time.Until(req.deadline))); !time.Now().Before(req.deadline) {
		return result{}, errors.New("no reply")
	}
	return answer(req)
}

func (s *scripted) down() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isDown
}

func (s *scripted) share() *share                 { return &s.load }
func (s *scripted) describe() (kind, name string) { return "script", "test" }

func (s *scripted) set(delay time.Duration, answer func(request) (result, error)) {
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
func gives(record string) func(request) (result, error) {
	return func(req request) (result, error) {
		rr, err := dns.NewRR(req.name + " " + record)
		return result{Records: wire.Records{Set: []dns.RR{rr}}}, err
	}
}

func denies(ttl uint32) func(request) (result, error) {
	return func(req request) (result, error) {
		soa := newSOA(req.route.zone, &dns.SOA{Hdr: dns.RR_Header{Ttl: 3600}, Minttl: ttl})
		return result{Records: wire.Records{Traits: wire.Traits{Rcode: dns.RcodeNameError}, Authority: []dns.RR{soa}}}, nil
	}
}

func fails(request) (result, error) { return result{}, errors.New("it broke") }

// script routes a zone to a new scripted source.
func script(r *Resolver, zone string) *scripted {
	s := &scripted{load: share{maxWorkers: 96}, answer: gives("0 A 10.0.0.1")}
	t := r.table.Load()
	r.install(t, &table{}, &route{zone: zone, source: s})
	t.sources++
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

func TestTTLZeroIsKeptForHold(t *testing.T) {
	virtually(t, nil, func(t *testing.T, r *Resolver, s *scripted) {
		ask(t, r, web, dns.TypeA)
		time.Sleep(999 * time.Millisecond)
		wantTTL(t, ask(t, r, strings.ToUpper(web), dns.TypeA).Answer, 0)
		s.wantFetches(t, 1)
		time.Sleep(time.Millisecond)
		ask(t, r, web, dns.TypeA)
		s.wantFetches(t, 2)
	})
}

func TestWithoutHoldTTLZeroIsFetchedEveryTime(t *testing.T) {
	virtually(t, func(c *Config) { c.Hold = 0 }, func(t *testing.T, r *Resolver, s *scripted) {
		for range 3 {
			expect(t, ask(t, r, web, dns.TypeA), dns.RcodeSuccess, web+" A 10.0.0.1")
		}
		s.wantFetches(t, 3)
	})
}

func TestTTLCountsDownToTheFloor(t *testing.T) {
	virtually(t, func(c *Config) { c.MinTTL = 4 * time.Second }, func(t *testing.T, r *Resolver, s *scripted) {
		s.set(0, gives("30 A 10.0.0.1"))
		for _, want := range []uint32{30, 21, 12, 4, 30} {
			wantTTL(t, ask(t, r, web, dns.TypeA).Answer, want)
			time.Sleep(9 * time.Second)
		}
		s.wantFetches(t, 2)
	})
}

func TestANegativeAnswerIsKeptForItsSOAMinimum(t *testing.T) {
	virtually(t, nil, func(t *testing.T, r *Resolver, s *scripted) {
		s.set(0, denies(10))
		for _, want := range []uint32{10, 4, 10} {
			wantTTL(t, ask(t, r, web, dns.TypeA).Ns, want)
			time.Sleep(6 * time.Second)
		}
		s.wantFetches(t, 2)
	})
}

func TestAFailureIsKeptForOneSecond(t *testing.T) {
	virtually(t, func(c *Config) { c.Hold = time.Minute }, func(t *testing.T, r *Resolver, s *scripted) {
		s.set(0, fails)
		for range 2 {
			m := ask(t, r, web, dns.TypeA)
			if expect(t, m, dns.RcodeServerFailure); reason(m).ExtraText != "it broke" {
				t.Errorf("reason %v", reason(m))
			}
		}
		s.wantFetches(t, 1)
		s.set(0, gives("0 A 10.0.0.1"))
		time.Sleep(time.Second)
		expect(t, ask(t, r, web, dns.TypeA), dns.RcodeSuccess, web+" A 10.0.0.1")
	})
}

func TestEqualMissesShareOneFetch(t *testing.T) {
	virtually(t, nil, func(t *testing.T, r *Resolver, s *scripted) {
		s.set(time.Millisecond, gives("0 A 10.0.0.1"))
		var waiting []<-chan []byte
		for range 500 {
			waiting = append(waiting, begin(t, r, web, dns.TypeA))
		}
		for _, replies := range waiting {
			expect(t, receive(t, replies), dns.RcodeSuccess, web+" A 10.0.0.1")
		}
		s.wantFetches(t, 1)
		if pending := r.Status().Queries.Pending; pending != 0 {
			t.Errorf("%d queries are still counted as pending", pending)
		}
	})
}

func TestAQueryAfterAChangeIsNotGivenAnOlderFetch(t *testing.T) {
	virtually(t, nil, func(t *testing.T, r *Resolver, s *scripted) {
		var topic lease.Topic
		slowly := func(record string) func(request) (result, error) {
			return func(req request) (result, error) {
				res, err := gives(record)(req)
				res.stamps = []lease.Stamp{topic.Stamp()}
				time.Sleep(200 * time.Millisecond)
				return res, err
			}
		}
		s.set(0, slowly("0 A 10.0.0.1"))
		begin(t, r, web, dns.TypeA)
		time.Sleep(100 * time.Millisecond)
		s.set(0, slowly("0 A 10.0.0.2"))
		topic.Bump()
		expect(t, ask(t, r, web, dns.TypeA), dns.RcodeSuccess, web+" A 10.0.0.2")
	})
}

func TestABatchIsJudgedByWhenItArrived(t *testing.T) {
	virtually(t, nil, func(t *testing.T, r *Resolver, _ *scripted) {
		time.Sleep(time.Minute)
		session := r.NewSession(false, func() func([]byte) { return func([]byte) {} })
		packet := pack(t, new(dns.Msg).SetQuestion(web, dns.TypeA))
		ask(t, r, web, dns.TypeA)
		session.Answer(nil, packet, loopback, false)
		time.Sleep(time.Second)
		if session.Answer(nil, packet, loopback, true) == nil {
			t.Error("a query that arrived in time missed")
		}
		session.Answer(nil, nil, loopback, false) // gets no reply, and still dates its batch
		if session.Answer(nil, packet, loopback, true) != nil {
			t.Error("the next batch got an expired answer")
		}
	})
}
