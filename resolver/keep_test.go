package resolver

import (
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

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
		slowly := func(record string) func(source.Question) (source.Result, error) {
			return func(req source.Question) (source.Result, error) {
				res, err := gives(record)(req)
				res.Stamps = []lease.Stamp{topic.Stamp()}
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
