// Package consuldns holds all that the resolver knows of Consul's DNS: the
// grammar of its names, the repairs that its answers need, how to probe it, and
// how it trims replies. It may import source, upstream and wire.
package consuldns

import (
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
)

// IsPreparedQuery reports whether a prefix names a prepared query. The order of
// its answer can mean something, such as nearest first.
func IsPreparedQuery(prefix string) bool {
	return strings.Contains(prefix, "query.") && dnsname.ParseForm(prefix).Kind == "query"
}

// HasDescendants reports whether a name that Consul denies may exist all the
// same, with other types or with names below it. NXDOMAIN denies those too
// (RFC 8020), and resolvers that minimise their questions believe it.
func HasDescendants(form dnsname.Form, qtype uint16) bool {
	n := len(form.Subject)
	switch {
	case n == 0: // service, node.dc1
		return true
	case form.Kind != "": // _tcp.service
		return n == 1 && form.Kind != "node" && strings.HasPrefix(form.Subject[0], "_")
	case form.RFC2782(): // _web._tcp has only SRV
		return qtype != dns.TypeSRV
	}
	// dc1, _tcp.dc1, east.peer
	return n == 1 || strings.HasPrefix(form.Subject[0], "_") || n%2 == 0 && dnsname.Qualifier(form.Subject[n-1])
}

// NamesNoDatacenter reports whether a place is empty, or is all pairs such as
// east.peer. Consul takes a label with no qualifier for a datacenter.
func NamesNoDatacenter(place []string) bool {
	n := len(place)
	return n == 0 || n%2 == 0 && dnsname.Qualifier(place[n-1])
}
