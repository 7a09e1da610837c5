package group

import (
	"cmp"
	"net/netip"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/resolver/internal/fetch"
	"github.com/zoneferry/zoneferry/resolver/internal/route"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

// instanceCount is how many healthy instances a member has.
type instanceCount struct {
	instances int
	// from is the answer that showed it. It has no entry if nothing was counted.
	from fetch.Answer
}

// countInstances counts the instances behind a member's live answer, and gives
// done the result, on the terms of [route.Lookup]. It asks for SRV, because two
// instances may share an address.
func countInstances(q *route.Query, member *route.Route, name string, answer fetch.Answer, done func(instanceCount)) {
	count := func(srv fetch.Answer) {
		// A member with no SRV records, such as a plain DNS server, counts its addresses.
		done(instanceCount{instances: cmp.Or(instancesIn(q, member, srv), answer.Entry.SetLen()), from: srv})
	}
	if q.Type == dns.TypeSRV {
		count(answer)
		return
	}
	q.Next(member, name, dns.TypeSRV).Start(count)
}

func instancesIn(q *route.Query, member *route.Route, srv fetch.Answer) int {
	if said := srv.Entry.InstanceCount(); said > 0 {
		return said
	}
	if member.Local {
		return srv.Entry.SetLen()
	}
	// The peer is too old to send a count.
	records, _ := srv.Records(q.Now()) // A failure has no addresses.
	addrs := map[netip.Addr]bool{}
	for _, rr := range records.Additional {
		if addr, ok := source.AddressOf(rr); ok {
			addrs[addr] = true
		}
	}
	return len(addrs)
}
