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

// ExistsThoughDenied reports whether a name that Consul denies exists all the
// same, because it has other types or has names below it. NXDOMAIN denies those
// too (RFC 8020), and resolvers that minimise their questions believe it. NODATA
// for a name that does not exist is no better: it ends musl's search list.
//
// If the name exists only in a datacenter that exists, that datacenter is returned.
func ExistsThoughDenied(prefix string, qtype uint16) (exists bool, inDatacenter string) {
	form := dnsname.ParseForm(prefix)
	subject := form.Subject
	var place []string
	switch {
	case form.Kind != "":
		// service, node.dc1 and _tcp.service are parents of real names.
		isProtocol := len(subject) == 1 && form.Kind != "node" && strings.HasPrefix(subject[0], "_")
		if len(subject) > 0 && !isProtocol {
			return false, ""
		}
		place = form.Place
	case form.RFC2782():
		// _web._tcp has SRV records, and nothing else.
		if qtype == dns.TypeSRV {
			return false, ""
		}
		place = subject[2:]
	case len(subject) > 0 && strings.HasPrefix(subject[0], "_"):
		place = subject[1:] // _tcp.dc1
	default:
		place = subject // dc1, east.peer
	}
	return placeExists(place)
}

func placeExists(place []string) (exists bool, inDatacenter string) {
	n := len(place)
	switch {
	case n == 0, dnsname.Qualifier(place[n-1]) && n%2 == 0:
		return true, ""
	case n%2 == 1 && dnsname.Qualifier(place[0]) && NamesNoDatacenter(place[1:]):
		return true, "" // peer is the parent of east.peer.
	case n == 1:
		return true, place[0]
	}
	return false, ""
}

// NamesNoDatacenter reports whether a place is empty, or is all pairs such as
// east.peer. Consul takes a label with no qualifier for a datacenter.
func NamesNoDatacenter(place []string) bool {
	n := len(place)
	return n == 0 || n%2 == 0 && dnsname.Qualifier(place[n-1])
}

// IsConsulName reports whether a host name is one that Consul itself resolves,
// whether or not it is under the configured domain.
func IsConsulName(name, domain string) bool { return parseUnderRoot(name, domain).Kind != "" }

// IsMadeTarget reports whether an SRV target has a form that Consul makes up:
// <node>.node.<datacenter>, or <hex>.addr. Any other is a registered host name.
func IsMadeTarget(name, domain string) bool {
	form := parseUnderRoot(name, domain)
	return form.Kind == "addr" || form.Kind == "node" && len(form.Place) > 0
}

// parseUnderRoot parses a name as Consul would. Consul's own domain is not
// known: the configured one may lie below it, as dc1.consul does, or may be its
// alt_domain. So each parent is tried in turn, and then Consul's default.
func parseUnderRoot(name, domain string) dnsname.Form {
	name = strings.ToLower(name)
	var form dnsname.Form
	for root := domain; root != "." && root != ""; root = dnsname.Parent(root) {
		prefix, ok := dnsname.Cut(name, root)
		if !ok {
			continue
		}
		form = dnsname.ParseForm(prefix)
		// Under dc1.consul, the place of n1.node.dc1.consul shows one level up.
		placeMayBeAbove := form.Kind == "node" && len(form.Place) == 0
		if form.Kind != "" && !placeMayBeAbove {
			return form
		}
	}
	if prefix, ok := dnsname.Cut(name, "consul."); ok {
		return dnsname.ParseForm(prefix)
	}
	return form
}
