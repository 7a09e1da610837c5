package resolver

import (
	"cmp"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// maxChain bounds the CNAMEs taken from one reply, and so ends a cycle in it.
const maxChain = 16

// sortRecords finds the answer in a reply: the CNAMEs from name, and the
// records of the type asked at their end. The rest of that section is dropped.
// Consul, for one, answers TXT with A records.
func sortRecords(m *dns.Msg, name string, qtype uint16) (wire.Records, error) {
	records := wire.Records{Traits: wire.Traits{Rcode: uint8(m.Rcode), Cut: m.Truncated}}
	for qtype != dns.TypeCNAME && qtype != dns.TypeANY {
		i := slices.IndexFunc(m.Answer, func(rr dns.RR) bool {
			alias, ok := rr.(*dns.CNAME)
			return ok && alias.Target != "" && strings.EqualFold(alias.Hdr.Name, name)
		})
		if i < 0 {
			break
		}
		if records.Chain = append(records.Chain, m.Answer[i]); len(records.Chain) > maxChain {
			return wire.Records{}, errChain
		}
		name = m.Answer[i].(*dns.CNAME).Target
	}
	records.Set = slices.DeleteFunc(m.Answer, func(rr dns.RR) bool {
		h := rr.Header()
		return unusable(rr) || h.Rrtype != qtype && qtype != dns.TypeANY || !dnsname.Equal(h.Name, name)
	})
	records.Ordered = qtype != dns.TypeA && qtype != dns.TypeAAAA && qtype != dns.TypeSRV
	records.Authority = slices.DeleteFunc(m.Ns, unusable)
	records.Additional = groupAdditional(slices.DeleteFunc(m.Extra, unusable))
	return records, nil
}

// unusable reports whether a record is for one hop only, or is not data.
func unusable(rr dns.RR) bool {
	h := rr.Header()
	return h.Rrtype == dns.TypeOPT || h.Class != dns.ClassINET || h.Rdlength == 0
}

// groupAdditional puts addresses first, since the end is dropped first, brings
// each RRset together, and removes the copies that Consul adds for each SRV.
func groupAdditional(records []dns.RR) []dns.RR {
	rank := func(rr dns.RR) int {
		if isAddress(rr) {
			return 0
		}
		return 1
	}
	bySet := func(a, b dns.RR) int {
		x, y := a.Header(), b.Header()
		return cmp.Or(rank(a)-rank(b), strings.Compare(x.Name, y.Name), int(x.Rrtype)-int(y.Rrtype))
	}
	slices.SortStableFunc(records, bySet)
	kept, set := records[:0], 0
	for _, rr := range records {
		if len(kept) > 0 && bySet(kept[set], rr) != 0 {
			set = len(kept)
		}
		if !slices.ContainsFunc(kept[set:], func(other dns.RR) bool { return dns.IsDuplicate(other, rr) }) {
			kept = append(kept, rr)
		}
	}
	return kept
}

func isAddress(rr dns.RR) bool {
	t := rr.Header().Rrtype
	return t == dns.TypeA || t == dns.TypeAAAA
}

// finalName returns the name at the end of the answer's CNAMEs.
func finalName(records *wire.Records, asked string) string {
	if n := len(records.Chain); n > 0 {
		return records.Chain[n-1].(*dns.CNAME).Target
	}
	return asked
}
