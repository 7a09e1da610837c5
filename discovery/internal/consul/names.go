package consul

import (
	"slices"
	"strings"

	"github.com/zoneferry/zoneferry/internal/dnsname"
)

// keyOf returns the health query that covers a name. Nodes, prepared queries,
// virtual addresses, ingress gateways, peers and namespaces have none.
func keyOf(name, domain string, datacenters []string) (key, bool) {
	// A domain such as dc2.consul pins every name to that datacenter.
	if first, rest, _ := strings.Cut(domain, "."); rest != "" && slices.Contains(datacenters, first) {
		domain = rest
	}
	prefix, _ := dnsname.Cut(name, domain)
	form := dnsname.ParseForm(prefix)
	var k key
	switch n := len(form.Subject); {
	case form.Kind == "" && form.RFC2782():
		k.name, form.Place = form.Subject[0][1:], form.Subject[2:]
	case form.Kind == "service" && n == 2 && form.RFC2782():
		k.name = form.Subject[0][1:]
	case (form.Kind == "service" || form.Kind == "connect") && n > 0:
		k.name, k.connect = form.Subject[n-1], form.Kind == "connect"
	}
	if place := form.Place; len(place) == 1 || len(place) == 2 && place[1] == "dc" {
		k.datacenter = place[0]
	} else if len(place) > 0 {
		return key{}, false
	}
	return k, plain(k.name) && (k.datacenter == "" || plain(k.datacenter))
}

// plain reports whether a label from the network is safe in a URL's path.
func plain(label string) bool {
	return label != "" && !strings.ContainsFunc(label, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '-' && c != '_'
	})
}
