package consuldns

import (
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// Repair makes a renamed reply from Consul one that any resolver can use.
func Repair(records *wire.Records, q *source.Question) {
	consulSOA := source.FindSOA(records.Authority)
	records.Authoritative = true
	records.Authority = nil
	records.Ordered = records.Ordered || IsPreparedQuery(q.Prefix())
	denied := records.Rcode == dns.RcodeNameError && len(records.Chain) == 0
	if denied && !q.Reverse && HasDescendants(dnsname.ParseForm(q.Prefix()), q.Type) {
		records.Rcode = dns.RcodeSuccess
	}
	if len(records.Set) > 0 {
		moveCapturedTargets(records, q)
		return
	}
	records.Additional = nil
	if records.Rcode == dns.RcodeNameError || dnsname.Within(source.FinalName(records, q.Name), q.Zone) {
		records.Authority = []dns.RR{source.NewSOA(q.Zone, consulSOA)}
	}
}

// moveCapturedTargets mends SRV targets that a longer zone would route to
// another cluster, as dc1.example does to n1.node.dc1.example.
func moveCapturedTargets(records *wire.Records, q *source.Question) {
	if q.Type != dns.TypeSRV {
		return
	}
	moved := map[string]string{}
	for _, rr := range records.Additional {
		name := dns.CanonicalName(rr.Header().Name)
		addr, isAddress := source.AddressOf(rr)
		if isAddress && moved[name] == "" && dnsname.Within(name, q.Zone) && q.Zones.ZoneOf(name) != q.Zone {
			moved[name] = AddrName(addr, q.Zone)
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

// LeadsToHostName reports whether Consul made an answer by looking up a host
// name. Such an answer can change while the service itself does not.
func LeadsToHostName(records *wire.Records) bool {
	return len(records.Chain) > 0 || slices.ContainsFunc(records.Additional, func(rr dns.RR) bool {
		h := rr.Header()
		return h.Rrtype == dns.TypeCNAME || !strings.Contains(h.Name, ".node.") && !strings.Contains(h.Name, ".addr.")
	})
}
