package dnsname

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

// ParseQuestion reads a name and a type as a person types them. The type
// defaults to A, or to PTR if the name is an IP address.
func ParseQuestion(name, qtype string) (dns.Question, error) {
	name, qtype = strings.TrimSpace(name), strings.ToUpper(strings.TrimSpace(qtype))
	if addr, err := netip.ParseAddr(name); err == nil {
		name, _ = dns.ReverseAddr(addr.WithZone("").String()) // it is an address
		qtype = cmp.Or(qtype, "PTR")
	}
	// The round trip escapes whatever is not printable, and finds the names of
	// 256 octets that miekg/dns packs but will not read.
	wire := make([]byte, 256)
	_, err := dns.PackDomainName(dns.Fqdn(name), wire, 0, nil, false)
	q := dns.Question{Qclass: dns.ClassINET}
	if err == nil {
		q.Name, _, err = dns.UnpackDomainName(wire, 0)
	}
	if err != nil || name == "" {
		return q, fmt.Errorf("%+.80q is not a DNS name; labels have 1 to 63 characters, and a name at most 253", name)
	}
	if known, ok := dns.StringToType[cmp.Or(qtype, "A")]; ok {
		q.Qtype = known
	} else if n, err := strconv.ParseUint(strings.TrimPrefix(qtype, "TYPE"), 10, 16); err == nil {
		q.Qtype = uint16(n)
	} else {
		return q, fmt.Errorf("%+.80q is not a record type; use one such as A, AAAA or SRV", qtype)
	}
	return q, nil
}
