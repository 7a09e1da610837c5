package resolver

import (
	"net/netip"
	"strings"

	"github.com/miekg/dns"
)

// addReverse routes each cluster's reverse ranges as ordinary zones. A zone
// that is configured by name wins, and after that the narrower range.
func (r *Resolver) addReverse(routes map[string]*route) {
	bits := map[string]int{}
	for _, c := range r.clusters {
		for _, prefix := range c.Reverse {
			for _, zone := range reverseZones(prefix) {
				if rt := routes[zone]; rt == nil || rt.reverse && bits[zone] < prefix.Bits() {
					routes[zone], bits[zone] = &route{zone: zone, source: c, reverse: true}, prefix.Bits()
				}
			}
		}
	}
}

// reverseZones covers a range with zones. A label stands for 8 bits of an IPv4
// address or 4 of an IPv6 one, so a range that ends inside a label takes up to
// 128 zones.
func reverseZones(prefix netip.Prefix) []string {
	labelBits := 4
	if prefix.Addr().Is4() {
		labelBits = 8
	}
	labels := (prefix.Bits() + labelBits - 1) / labelBits
	end := labels * labelBits
	zones := make([]string, 1<<(end-prefix.Bits()))
	for i := range zones {
		raw := prefix.Masked().Addr().AsSlice()
		if i > 0 {
			raw[(end-1)/8] |= byte(i) << (-end & 7)
		}
		addr, _ := netip.AddrFromSlice(raw)
		name, _ := dns.ReverseAddr(addr.String()) // fails only for what is no address
		parts := strings.Split(name, ".")
		zones[i] = strings.Join(parts[addr.BitLen()/labelBits-labels:], ".")
	}
	return zones
}

// wholeAddress reports whether a reverse name has all the labels of an address.
func wholeAddress(name string) bool {
	if strings.HasSuffix(name, ".in-addr.arpa.") {
		return dns.CountLabel(name) >= 4+2
	}
	return dns.CountLabel(name) >= 32+2
}
