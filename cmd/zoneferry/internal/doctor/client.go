package doctor

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/display"
	"github.com/zoneferry/zoneferry/internal/edns"
)

// Client is a lookup as a client would make it.
type Client struct {
	Name Name
	// Gateways are where a stub points, and Resolvers are what the client asks.
	// Both are host:port, and either may be empty.
	Gateways, Resolvers []string
	// Search is the client's resolv.conf, or nil. Only its search path is used.
	Search *dns.ClientConfig

	// Connect asks for TCP connections to the answer's addresses. They go to Port,
	// or if that is 0, to the ports of the name's SRV records.
	Connect bool
	Port    uint16
	// PodRanges are the ranges of the client's own cluster.
	PodRanges []netip.Prefix

	// Admin is the admin port to ask for a verdict, unless a configuration names
	// one. AdminNamed is false if it is only the default.
	Admin      string
	AdminNamed bool
	// As and Fresh are as in an explanation.
	As    string
	Fresh bool
}

// lookup is what one server said about the name.
type lookup struct {
	server
	pair
	name  Name
	qtype uint16
	plain reply // over UDP without EDNS, as libc asks
}

func (s server) lookUp(ctx context.Context, name Name, qtype uint16) lookup {
	l := lookup{server: s, name: name, qtype: qtype}
	together(
		func() { l.pair = s.askOver(ctx, "auto", question(name.fqdn, qtype)) },
		func() { l.plain = s.ask(ctx, udp, new(dns.Msg).SetQuestion(name.fqdn, qtype)) },
	)
	return l
}

func (e *exam) client(ctx context.Context, c Client) {
	e.checkSpelling(c.Name, c.Search)
	var (
		mu        sync.Mutex
		gateways  []lookup
		resolvers []server
		asked     = make(chan struct{})
		connected sync.Once
	)
	// Only one answer is connected to: a resolver's if possible, as a client would.
	connectToFirst := func(lookups []lookup) {
		i := slices.IndexFunc(lookups, func(l lookup) bool { return l.best().rcode() == dns.RcodeSuccess })
		if c.Connect && i >= 0 {
			connected.Do(func() { e.checks.Go(func() { e.checkConnections(ctx, lookups[i], c.Port) }) })
		}
	}
	together(func() {
		defer close(asked)
		e.eachServer(ctx, c.Gateways, "the server at %s", func(s server) {
			l := s.lookUp(ctx, c.Name, c.Name.qtype())
			mu.Lock()
			gateways = append(gateways, l)
			mu.Unlock()
			e.checks.Go(func() { e.checkOverlap(ctx, l, c.PodRanges) })
			if e.checkTransports(ctx, l) {
				end := e.begin(s.title)
				e.checks.Go(func() {
					defer end()
					e.add(e.judgeWithVerdict(ctx, l)...)
				})
			}
		})
	}, func() {
		e.eachServer(ctx, c.Resolvers, "the resolver at %s", func(s server) {
			r := askResolver(ctx, s, c.Name)
			mu.Lock()
			resolvers = append(resolvers, s)
			mu.Unlock()
			e.checks.Go(func() { e.checkOverlap(ctx, r.lookup, c.PodRanges) })
			<-asked
			connectToFirst(append([]lookup{r.lookup}, gateways...))
			e.checkResolver(ctx, r, gateways)
		})
	})
	connectToFirst(gateways)
	if c.Connect {
		connected.Do(func() { e.add(skip("No connection was tried, because %s did not resolve.", c.Name)) })
	}
	if len(c.Resolvers) == 0 {
		e.add(skip("The clients' resolver was not asked. Add --resolver ADDR to check its stub."))
	}
	e.addSeparateVerdict(ctx, gateways, resolvers)
}

// judge says what a reply means, taking its server for the one that should
// have the name.
func (l lookup) judge(ctx context.Context) []Finding {
	if finding, ok := l.judgeNoAddress(); ok {
		return []Finding{finding}
	}
	if finding, unresolved := l.judgeAlias(ctx); unresolved {
		return []Finding{finding}
	}
	r := l.best()
	switch {
	case r.answered():
		return l.judgeAnswer()
	case r.rcode() == dns.RcodeSuccess:
		if l.qtype == dns.TypeA {
			if v6 := l.aside(ctx, r, l.name.fqdn, dns.TypeAAAA); v6.answered() {
				return []Finding{fine("%s answers %s with IPv6 addresses only: %s.", l.server, l.name, list(v6.records()))}
			}
		}
		return []Finding{warned(noRecords, "%s knows %s but has no %s record for it. It may be only the end of a name.", l.server, l.name, dns.Type(l.qtype)).
			fix("Give a whole name, such as web.service.consul.")}
	case r.rcode() == dns.RcodeNameError:
		return []Finding{l.judgeMissing(ctx)}
	}
	return []Finding{l.judgeFailure(ctx)}
}

func (l lookup) judgeAnswer() []Finding {
	r := l.best()
	records := r.records()
	slices.Sort(records)
	findings := []Finding{fine("%s answers %s over %s with %s, TTL %d: %s.", l.server, l.name, l.over(), r, r.ttl(), list(records))}
	if r.reason().InfoCode == dns.ExtendedErrorCodeStaleAnswer {
		findings = append(findings, warned(answersStale, "%s marks its answer as stale, so it cannot reach the source of %s.", l.server, l.name).fix(askTheGateway))
	}
	if r.says(edns.Partial) {
		findings = append(findings, warned(answersTrimmed, "%s marks its answer as %s.", l.server, display.Text(r.reason().ExtraText)).
			fix("Open TCP from the gateway to Consul, and see that every member of a group answers. Above about 4,000 instances, ask by tag."))
	}
	for _, short := range []reply{l.plain, l.udp} {
		if short.answered() && !short.msg.Truncated && len(short.msg.Answer) < len(records) {
			return append(findings, warned(answersTrimmed, "%s gives %d of %d records over UDP without the truncation flag, so clients never learn of the rest. Consul does this by default, and a gateway with udp.overflow: trim.",
				l.server, len(short.msg.Answer), len(records)).
				fix("Put zoneferry in front with udp.overflow: truncate, its default; or set dns_config.enable_truncate in Consul, or force_tcp in the stub."))
		}
	}
	return findings
}
