package dnsname

import (
	"encoding/hex"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// IsReverse reports whether an absolute name lies in a reverse zone.
func IsReverse(name string) bool { return Within(name, "in-addr.arpa.") || Within(name, "ip6.arpa.") }

// ReverseZones covers exactly a range. A label is 8 bits of IPv4 or 4 of IPv6,
// so a range that ends inside one is halved, into 128 zones at most.
func ReverseZones(prefix netip.Prefix) []string {
	addr, bits, labelBits := prefix.Masked().Addr(), prefix.Bits(), 4
	if addr.Is4() {
		labelBits = 8
	}
	if bits%labelBits == 0 {
		name, _ := dns.ReverseAddr(addr.String()) // fails only for what is no address
		return []string{strings.Join(strings.Split(name, ".")[(addr.BitLen()-bits)/labelBits:], ".")}
	}
	raw := addr.AsSlice()
	raw[bits/8] |= 0x80 >> (bits % 8)
	upper, _ := netip.AddrFromSlice(raw)
	return append(ReverseZones(netip.PrefixFrom(addr, bits+1)), ReverseZones(netip.PrefixFrom(upper, bits+1))...)
}

// ReverseAddress returns the address that a lower-case reverse name stands for.
// It reports false unless the name has all the labels of one.
func ReverseAddress(name string) (netip.Addr, bool) {
	text, isV4 := strings.CutSuffix(name, ".in-addr.arpa.")
	if !isV4 {
		text = strings.TrimSuffix(name, ".ip6.arpa.")
	}
	labels := strings.Split(text, ".")
	slices.Reverse(labels)
	if isV4 {
		addr, err := netip.ParseAddr(strings.Join(labels, "."))
		return addr, err == nil && addr.Is4()
	}
	raw, err := hex.DecodeString(strings.Join(labels, ""))
	if err != nil || len(labels) != 32 || len(raw) != 16 {
		return netip.Addr{}, false
	}
	return netip.AddrFromSlice(raw)
}
