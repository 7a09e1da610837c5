package group

import (
	"net/netip"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/dnsrecord"
	"github.com/zoneferry/zoneferry/resolver/internal/fetch"
	"github.com/zoneferry/zoneferry/resolver/internal/route"
)

// countedTypes are asked for in turn, until one shows an instance. SRV is first,
// because two instances may share an address. A member with no SRV records, such
// as a plain DNS server, counts its addresses. The client's own type plays no part,
// so that a name's A and AAAA records come from the same members.
var countedTypes = [...]uint16{dns.TypeSRV, dns.TypeA, dns.TypeAAAA}

// instanceCount is how many healthy instances a member has.
type instanceCount struct {
	instances int
	// from is the answers that were read, one for each of the first countedTypes.
	from []fetch.Answer
}

// hasInstances reports whether min_instances applies to a form of name. It does not
// apply to a node, whose namesake in another cluster is another machine.
func hasInstances(form dnsname.Form) bool { return form.Kind != "node" && form.Kind != "addr" }

// countInstances counts the instances behind a member's live answer, and gives
// done the result, on the terms of [route.Lookup].
func countInstances(q *route.Query, member *route.Route, name string, answer fetch.Answer, done func(instanceCount)) {
	var count instanceCount
	var read func(fetch.Answer)
	askNext := func() {
		if qtype := countedTypes[len(count.from)]; qtype == q.Type {
			read(answer)
		} else {
			q.Next(member, name, qtype).Start(read)
		}
	}
	read = func(next fetch.Answer) {
		count.instances = next.Entry.SetLen()
		if countedTypes[len(count.from)] == dns.TypeSRV {
			count.instances = instancesIn(q, member, next)
		}
		count.from = append(count.from, next)
		if count.instances > 0 || len(count.from) == len(countedTypes) {
			done(count)
		} else {
			askNext()
		}
	}
	askNext()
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
		if addr, ok := dnsrecord.Address(rr); ok {
			addrs[addr] = true
		}
	}
	return len(addrs)
}
