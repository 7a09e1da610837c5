package resolver

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// answerForConsul answers what Consul gets wrong whatever its catalog holds.
// It has an SOA and NS at every name, with glue that leads past the gateway,
// and says NXDOMAIN for its own apex.
func answerForConsul(req request, prefix string) (result, bool) {
	zone := req.route.zone
	records := wire.Records{Traits: wire.Traits{Authoritative: true}}
	switch apex := prefix == ""; {
	case apex && req.qtype == dns.TypeSOA:
		records.Set = []dns.RR{newSOA(zone, nil)}
	case apex && req.qtype == dns.TypeNS:
		records.Set = []dns.RR{&dns.NS{Hdr: header(zone, dns.TypeNS), Ns: under("ns", zone)}}
	case req.route.reverse && req.qtype == dns.TypePTR && wholeAddress(req.name):
		return result{}, false
	case apex, req.route.reverse, req.qtype == dns.TypeSOA, req.qtype == dns.TypeNS:
		records.Authority = []dns.RR{newSOA(zone, nil)}
	default:
		return result{}, false
	}
	return result{Records: records}, true
}

// repairConsul makes a renamed reply from Consul one that any resolver can use.
func repairConsul(records *wire.Records, req request, prefix string) {
	zone, theirs := req.route.zone, findSOA(records.Authority)
	records.Authoritative, records.Authority = true, nil
	records.Ordered = records.Ordered || isQuery(prefix)
	if records.Rcode == dns.RcodeNameError && len(records.Chain) == 0 && !req.route.reverse && hasDescendants(dnsname.ParseForm(prefix), req.qtype) {
		records.Rcode = dns.RcodeSuccess
	}
	if len(records.Set) > 0 {
		unshadow(records, req)
		return
	}
	records.Additional = nil
	if records.Rcode == dns.RcodeNameError || dnsname.Within(finalName(records, req.name), zone) {
		records.Authority = []dns.RR{newSOA(zone, theirs)}
	}
}

// isQuery reports whether a name is a prepared query's, whose order means
// something: nearest first, for one.
func isQuery(prefix string) bool {
	return strings.Contains(prefix, "query.") && dnsname.ParseForm(prefix).Kind == "query"
}

// hasDescendants reports whether a name that Consul denies may exist all the
// same, with other types or with names below it. NXDOMAIN denies those too
// (RFC 8020), and resolvers that minimise their questions believe it.
func hasDescendants(form dnsname.Form, qtype uint16) bool {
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

// unshadow mends SRV targets that a longer zone would route to another
// cluster, as dc1.example does to n1.node.dc1.example. Consul's name for the
// bare address needs no datacenter, and so stays in the zone.
func unshadow(records *wire.Records, req request) {
	if req.qtype != dns.TypeSRV || req.route.below == 0 {
		return
	}
	moved := map[string]string{}
	for _, rr := range records.Additional {
		name := dns.CanonicalName(rr.Header().Name)
		if moved[name] == "" && dnsname.Within(name, req.route.zone) && req.table.routeOf(name) != req.route {
			switch rr := rr.(type) {
			case *dns.A:
				moved[name] = under(hex.EncodeToString(rr.A.To4())+".addr", req.route.zone)
			case *dns.AAAA:
				moved[name] = under(hex.EncodeToString(rr.AAAA)+".addr", req.route.zone)
			}
		}
		if moved[name] != "" {
			rr.Header().Name = moved[name]
		}
	}
	for _, rr := range records.Set {
		if srv, ok := rr.(*dns.SRV); ok && moved[dns.CanonicalName(srv.Target)] != "" {
			srv.Target = moved[dns.CanonicalName(srv.Target)]
		}
	}
}

// repairDNS gives a negative answer from an ordinary server an SOA that lies
// in the zone. A CNAME that leaves the zone passes as it is.
func repairDNS(records *wire.Records, req request) {
	zone, theirs := req.route.zone, findSOA(records.Authority)
	if len(records.Set) > 0 || !dnsname.Within(finalName(records, req.name), zone) {
		return
	}
	if theirs == nil || !dnsname.Within(theirs.Hdr.Name, zone) {
		theirs = newSOA(zone, theirs)
	}
	records.Authority = []dns.RR{theirs}
}

func findSOA(records []dns.RR) *dns.SOA {
	if i := slices.IndexFunc(records, func(rr dns.RR) bool { _, ok := rr.(*dns.SOA); return ok }); i >= 0 {
		return records[i].(*dns.SOA)
	}
	return nil
}

// newSOA returns the zone's SOA, with the negative TTL of theirs if there is
// one. The serial is constant, so that all replicas agree.
func newSOA(zone string, theirs *dns.SOA) *dns.SOA {
	soa := &dns.SOA{
		Hdr: header(zone, dns.TypeSOA), Ns: under("ns", zone), Mbox: under("hostmaster", zone),
		Serial: 1, Refresh: 3600, Retry: 600, Expire: 86400,
	}
	if theirs != nil {
		soa.Hdr.Ttl, soa.Minttl = theirs.Hdr.Ttl, theirs.Minttl
	}
	return soa
}

func header(name string, rrtype uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: rrtype, Class: dns.ClassINET}
}

// under returns labels.zone, or the zone itself if that is too long.
func under(labels, zone string) string {
	if name := dnsname.Join(labels+".", zone); !tooLong(name) {
		return name
	}
	return zone
}
