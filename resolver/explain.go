package resolver

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/edns"
	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/cache"
)

// Explain puts a real query through the same path as one from client over TCP,
// and tells what happened to it. It fills the cache and is counted like any other.
func (r *Resolver) Explain(ctx context.Context, name, qtype string, client netip.Addr) (report.Explanation, error) {
	q, err := dnsname.ParseQuestion(name, qtype)
	if err != nil {
		return report.Explanation{}, err
	}
	query, err := new(dns.Msg).SetQuestion(q.Name, q.Qtype).SetEdns0(dns.MaxMsgSize, false).Pack()
	if err != nil {
		return report.Explanation{}, err
	}
	s, began := r.newSession(overTCP, nil), time.Now()
	s.trace = report.NewTrace()
	packet, _, err := s.answerAndWait(ctx, query, client)
	took := time.Since(began)
	var m dns.Msg
	if err == nil {
		err = m.Unpack(packet)
	}
	if err != nil {
		return report.Explanation{}, err
	}
	if s.route == nil {
		s.trace.Add(report.StepRoute, "refused before it reached any zone")
	}
	e := report.Explanation{
		Name: q.Name, Type: dns.Type(q.Qtype).String(), Steps: s.trace.Steps(), Seconds: took.Seconds(),
		Rcode: dns.RcodeToString[m.Rcode], Answer: zoneLines(m.Answer), Authority: zoneLines(m.Ns), Additional: zoneLines(m.Extra),
	}
	if why := edns.Reason(&m); why != nil {
		if e.Reason = why.ExtraText; why.InfoCode == dns.ExtendedErrorCodeStaleAnswer {
			e.Reason = "stale: " + e.Reason
		}
	}
	return e, nil
}

func zoneLines(records []dns.RR) []string {
	lines := []string{}
	for _, rr := range records {
		if rr.Header().Rrtype != dns.TypeOPT {
			lines = append(lines, strings.ReplaceAll(rr.String(), "\t", " "))
		}
	}
	return lines
}

func traceLookup(trace *report.Trace, rt *route, key *cache.Key, e *cache.Entry, now time.Duration) {
	kind, name := rt.source.describe()
	trace.Add(report.StepRoute, "zone %s leads to %s %s", rt.zone, kind, name)
	if c, ok := rt.source.(*cluster); ok {
		name := textName(key.Name)
		prefix, _ := dnsname.Cut(name, rt.zone)
		if names, err := c.renaming(request{route: rt, name: name}, prefix); err == nil && names.inner != name {
			trace.Add(report.StepRename, "the upstreams know it as %s", names.inner)
		}
	}
	switch {
	case e == nil:
		trace.Add(report.StepCache, "miss")
	case e.Fresh(now):
		trace.Add(report.StepCache, "hit: fetched %s ago, kept for up to %s more",
			(now - e.Fetched).Round(time.Millisecond), (e.Expires - now).Round(time.Millisecond))
	case now < e.Expires:
		trace.Add(report.StepCache, "miss: a change ended the cached answer")
	default:
		trace.Add(report.StepCache, "miss: the cached answer expired %s ago", (now - e.Expires).Round(time.Millisecond))
	}
}
