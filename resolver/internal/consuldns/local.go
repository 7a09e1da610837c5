package consuldns

import (
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

// AnswerLocally answers the questions that Consul gets wrong whatever its
// catalog holds. Consul has an SOA and NS records at every name, with glue that
// leads past the gateway, and it says NXDOMAIN for its own apex.
func AnswerLocally(q *source.Question) (res source.Result, ok bool) {
	isApex := q.Prefix() == ""
	switch {
	case isApex && q.Type == dns.TypeSOA:
		return source.Own(q.Zone, source.NewSOA(q.Zone, nil)), true
	case isApex && q.Type == dns.TypeNS:
		return source.Own(q.Zone, &dns.NS{Hdr: source.Header(q.Zone, dns.TypeNS), Ns: source.Nameserver(q.Zone)}), true
	case q.Reverse && q.Type == dns.TypePTR && namesWholeAddress(q.Name):
		return source.Result{}, false
	case isApex, q.Reverse, q.Type == dns.TypeSOA, q.Type == dns.TypeNS:
		return source.Own(q.Zone), true
	}
	return source.Result{}, false
}

// namesWholeAddress reports whether a reverse name has all the labels of an address.
func namesWholeAddress(name string) bool {
	const suffixLabels = 2
	if strings.HasSuffix(name, ".in-addr.arpa.") {
		return dns.CountLabel(name) >= 4+suffixLabels
	}
	return dns.CountLabel(name) >= 32+suffixLabels
}
