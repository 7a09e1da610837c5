package doctor

import (
	"context"
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
)

const (
	defaultDomain = "consul."
	// ownService exists wherever Consul has a server, so only ACLs can hide it.
	ownService = "consul.service."
	aclPolicy  = `service_prefix "" { policy = "read" } and node_prefix "" { policy = "read" }`
	aclFix     = "Give the Consul agent's dns or default token the policy " + aclPolicy + ". DNS uses the agent's token, never the gateway's."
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

func isVirtual(name string) bool {
	head, _ := splitKind(name)
	return strings.HasSuffix(head, ".virtual.")
}

// consulZone returns the zone of a reply whose SOA is Consul's, or "". A
// gateway gives its Consul zones the same one.
func consulZone(r reply) string {
	soa := r.soa()
	if soa == nil || !strings.EqualFold(soa.Ns, "ns."+soa.Hdr.Name) || !strings.EqualFold(soa.Mbox, "hostmaster."+soa.Hdr.Name) ||
		soa.Refresh != 3600 || soa.Retry != 600 {
		return ""
	}
	return strings.ToLower(soa.Hdr.Name)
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
			return domain
		}
	}
	return ""
}
