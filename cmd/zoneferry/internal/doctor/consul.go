package doctor

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/consulprobe"
	"github.com/zoneferry/zoneferry/internal/dnsname"
)

const (
	defaultDomain = "consul."
	// ownService exists wherever Consul has a healthy server, unless ACLs hide it.
	ownService = "consul.service."
	aclPolicy  = `service_prefix "" { policy = "read" } and node_prefix "" { policy = "read" }`
	aclFix     = "DNS uses the Consul agent's token, never the gateway's. Give it the policy " + aclPolicy + ". " + consulprobe.WhichToken
)

// splitKind cuts a name in Consul's grammar after its kind label:
// "web.service." and "dc1.consul.". Both are empty for any other name.
func splitKind(name string) (head, tail string) {
	form := dnsname.ParseForm(name)
	if form.Kind == "" || len(form.Place) == 0 {
		return "", ""
	}
	tail = strings.Join(form.Place, ".") + "."
	return strings.TrimSuffix(name, tail), tail
}

// withoutPlace guesses at the zone in a tail from [splitKind]. A bare label can
// be told for a datacenter only before "consul": east.internal is a zone.
func withoutPlace(tail string) string {
	labels := dns.SplitDomainName(tail)
	for len(labels) > 2 && dnsname.Qualifier(labels[1]) {
		labels = labels[2:]
	}
	if len(labels) > 1 && labels[1]+"." == defaultDomain {
		labels = labels[1:]
	}
	return strings.Join(labels, ".") + "."
}

// plainZone returns a zone that a server has named, or "" if it holds anything
// that a shell might act on: it goes into commands that people paste.
func plainZone(name string) string {
	zone, _ := dnsname.ParseZone(name)
	return zone
}

// addrName returns a new name that any Consul answers from the name itself,
// whatever its catalog and ACLs. Its address lies in the range for benchmarks
// (RFC 2544), which filters of private addresses leave alone.
func addrName(zone string) string {
	return fmt.Sprintf("%08x.addr.%s", 198<<24|18<<16|rand.Uint32N(1<<17), zone)
}

func isVirtual(name string) bool {
	head, _ := splitKind(name)
	return strings.HasSuffix(head, ".virtual.")
}

// consulZone returns the zone of a reply whose SOA is Consul's, or "". A
// gateway gives the same one to its Consul zones, its groups, and any upstream
// that sends none.
func consulZone(r reply) string {
	soa := r.soa()
	if soa == nil || !strings.EqualFold(soa.Ns, "ns."+soa.Hdr.Name) || !strings.EqualFold(soa.Mbox, "hostmaster."+soa.Hdr.Name) ||
		soa.Refresh != 3600 || soa.Retry != 600 {
		return ""
	}
	return plainZone(soa.Hdr.Name)
}

// consulDomain returns the domain that a bare Consul serves, or "". One that is
// not the default shows in the name that Consul has for its own address.
func (s server) consulDomain(ctx context.Context, worked reply) string {
	var apex, reverse reply
	arpa, _ := dns.ReverseAddr(s.addr.Addr().WithZone("").String()) // it is an address
	together(
		func() { apex = s.aside(ctx, worked, defaultDomain, dns.TypeSOA) },
		func() { reverse = s.aside(ctx, worked, arpa, dns.TypePTR) },
	)
	if zone := consulZone(apex); zone != "" || !reverse.answered() {
		return zone
	}
	if ptr, ok := reverse.msg.Answer[0].(*dns.PTR); ok {
		if head, tail := splitKind(strings.ToLower(ptr.Ptr)); strings.HasSuffix(head, ".node.") {
			_, domain, _ := strings.Cut(tail, ".") // less the datacenter
			return plainZone(domain)
		}
	}
	return ""
}
