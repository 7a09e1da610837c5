package doctor

import (
	"context"
	"slices"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/report"
)

const (
	// nowhere lies in no one's zone (RFC 6761 section 6.4).
	nowhere = "zoneferry-doctor.invalid."
	// maxOtherZones bounds the guesses at what the stub is for.
	maxOtherZones = 8
)

// resolverLookup is a lookup at a server that only forwards.
type resolverLookup struct {
	lookup
	// alive is a query that a server turns down without forwarding it, which
	// tells its own silence from that of the servers behind it.
	alive pair
}

func askResolver(ctx context.Context, s server, name Name) (r resolverLookup) {
	status := new(dns.Msg).SetQuestion(".", dns.TypeNS)
	status.Opcode = dns.OpcodeStatus
	ping, stop := context.WithCancel(ctx)
	defer stop()
	together(func() { r.alive = s.askOver(ping, "auto", status) }, func() {
		if r.lookup = s.lookUp(ctx, name, name.qtype()); r.best().msg != nil {
			stop()
		}
	})
	return r
}

// checkResolver compares a resolver's reply with those of the gateways.
func (e *exam) checkResolver(ctx context.Context, r resolverLookup, gateways []lookup) {
	if onlyForwardingFails := r.best().msg == nil && r.alive.best().msg != nil; !onlyForwardingFails && !e.checkTransports(r.server, r.pair) {
		return
	}
	got := r.best()
	working := slices.DeleteFunc(slices.Clone(gateways), func(g lookup) bool { return !g.best().answered() })
	switch {
	case got.answered():
		e.add(r.judgeAnswer()...)
		e.compare(r.lookup, working)
	case got.says(report.NotAllowed), got.says(report.Loop):
		e.add(r.judgeFailure(ctx))
	case len(working) > 0:
		e.add(r.stubMissing(ctx, &working[0]))
	case len(gateways) > 0:
		e.add(skip("%s gives %s for %s. Its stub cannot be judged until the gateway has an answer.", r.server, got, r.name))
	case got.msg == nil, got.rcode() == dns.RcodeServerFailure && got.reason().ExtraText == "":
		e.add(r.failsBehind(ctx))
	case got.rcode() == dns.RcodeNameError && consulZone(got) == "" && !ownsDenial(got, r.name),
		got.rcode() == dns.RcodeRefused && !got.says(report.Unserved):
		e.add(r.stubMissing(ctx, nil))
	default:
		e.add(r.judge(ctx)...)
	}
}

// failsBehind is for a resolver that cannot get an answer, with no gateway to
// compare it with.
func (r resolverLookup) failsBehind(ctx context.Context) Finding {
	if zone := r.otherStub(ctx, nil); zone != "" {
		return r.stubIsFor(zone)
	}
	return failed(lookupFails, "%s is running, but gives %s for %s. Either it has no stub for %s, or the stub's servers are unreachable or do not serve that suffix.", r.server, r.best(), r.name, show(r.name.suffix())).
		fix("Run doctor again with --gateway set to the address that the stub should forward to, and --resolver %s.", r.addr)
}

// stubMissing is for a resolver that lacks the name. The gateway, if one is
// known, has it.
func (r resolverLookup) stubMissing(ctx context.Context, gateway *lookup) Finding {
	if zone := r.otherStub(ctx, gateway); zone != "" {
		return r.stubIsFor(zone)
	}
	suffix := show(r.name.suffix())
	if gateway == nil {
		return failed(stubMissing, "%s gives %s for %s, with no sign that the query reached Consul or a gateway. It probably has no stub for %s.", r.server, r.best(), r.name, suffix).
			fix("Add the stub that zoneferry stub prints. To be sure first, run doctor again with --gateway ADDR --resolver %s.", r.addr)
	}
	return failed(stubMissing, "%s answers %s, but %s gives %s. It has no stub for %s, or the stub points somewhere else or is cut off from the gateway.", gateway.server, r.name, r.server, r.best(), suffix).
		fix("Add the stub that zoneferry stub FORMAT --config FILE --to %s prints. NodeLocal DNSCache needs one of its own.", gateway.addr)
}

func (r resolverLookup) stubIsFor(zone string) Finding {
	return failed(stubMissing, "%s gives %s for %s, but answers %s. Its stub is for %s, so a query under %s does not reach the gateway.",
		r.server, r.best(), r.name, show(r.name.under(zone)), show(zone), show(r.name.suffix())).
		fix("Ask for %s, or add %s to both the stub and the gateway's zones; zoneferry stub prints a stub for every zone.", show(r.name.under(zone)), show(r.name.suffix()))
}

// otherStub returns a zone under which the resolver does have the name, or "".
// It tries the usual two, and those of the gateway.
func (r resolverLookup) otherStub(ctx context.Context, gateway *lookup) string {
	var zones []string
	if head, _ := splitKind(r.name.fqdn); head != "" {
		zones = []string{"consul.local.", defaultDomain}
	}
	if gateway != nil {
		zones = append(zones, gateway.aside(ctx, gateway.best(), nowhere, dns.TypeA).servedZones()...)
	}
	zones = slices.DeleteFunc(zones, func(zone string) bool { return zone == r.name.suffix() })
	zones = zones[:min(len(zones), maxOtherZones)]
	answered, asks := make([]bool, len(zones)), make([]func(), len(zones))
	for i, zone := range zones {
		asks[i] = func() { answered[i] = r.aside(ctx, r.udp, r.name.under(zone), r.qtype).answered() }
	}
	together(asks...)
	if i := slices.Index(answered, true); i >= 0 {
		return zones[i]
	}
	return ""
}

// compare looks for what a resolver has done to the gateways' answers.
func (e *exam) compare(resolver lookup, gateways []lookup) {
	if len(gateways) == 0 {
		return
	}
	var (
		ttl     uint32
		records []string
	)
	for _, g := range gateways {
		ttl, records = max(ttl, g.best().ttl()), append(records, g.best().records()...)
	}
	got := resolver.best()
	if !slices.ContainsFunc(got.records(), func(record string) bool { return slices.Contains(records, record) }) {
		e.add(warned(answersDiffer, "%s gives %s for %s, none of which the gateway gives. Its stub may lead to another cluster, or it holds an old answer.", resolver.server, list(got.records()), resolver.name).
			fix("Check where its stub for %s points. Give each cluster a zone of its own.", show(resolver.name.suffix())))
	} else if got.ttl() > ttl+min(ttl, 1) { // a TTL that counts down may have ticked between the two queries
		e.add(warned(resolverCaches, "%s gives %s a TTL of %d where the gateway gives %d, so its cache raises TTLs and goes on handing out an instance that has died.", resolver.server, resolver.name, got.ttl(), ttl).
			fix("Leave cache out of the stub's server block, or lower its floor; zoneferry stub prints such a block."))
	}
}
