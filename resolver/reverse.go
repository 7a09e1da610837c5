package resolver

import (
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
)

// addReverse routes each cluster's reverse ranges as ordinary zones. A zone
// that is configured by name wins, and after that the narrower range.
func (r *Resolver) addReverse(routes map[string]*route) {
	bits := map[string]int{}
	for _, c := range r.clusters {
		for _, prefix := range c.Reverse {
			for _, zone := range dnsname.ReverseZones(prefix) {
				if rt := routes[zone]; rt == nil || rt.reverse && bits[zone] < prefix.Bits() {
					routes[zone], bits[zone] = &route{zone: zone, source: c, reverse: true}, prefix.Bits()
				}
			}
		}
	}
}

// wholeAddress reports whether a reverse name has all the labels of an address.
func wholeAddress(name string) bool {
	if strings.HasSuffix(name, ".in-addr.arpa.") {
		return dns.CountLabel(name) >= 4+2
	}
	return dns.CountLabel(name) >= 32+2
}
