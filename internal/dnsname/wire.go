package dnsname

import "github.com/miekg/dns"

// MaxWire is the longest name, in octets on the wire (RFC 1035 2.3.4).
const MaxWire = 255

// ToWire returns a name's lower-case wire form, or nil if it is too long.
func ToWire(name string) []byte {
	buf := make([]byte, len(name)+1)
	n, err := dns.PackDomainName(dns.CanonicalName(name), buf, 0, nil, false)
	if err != nil || n > MaxWire { // miekg/dns lets 256 octets pass.
		return nil
	}
	return buf[:n]
}

// FromWire returns the presentation form of a name that is known to be valid.
func FromWire(name []byte) string {
	text, _, _ := dns.UnpackDomainName(name, 0)
	return text
}

// TooLong reports whether a name passes 255 octets. Escapes only ever make the
// text longer than the wire form, so a short text needs no packing.
func TooLong(name string) bool { return len(name) >= MaxWire && ToWire(name) == nil }

// Under returns labels.zone, or the zone itself if that would be too long.
func Under(labels, zone string) string {
	name := Join(labels+".", zone)
	if TooLong(name) {
		return zone
	}
	return name
}
