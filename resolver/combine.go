package resolver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// combine makes a group's answer from the votes that bear on it. The answer
// ends when any of them does, so a failover moves back as promptly as it moved.
func (p *poll) combine(votes []vote) (result, error) {
	p.noteSilent(votes)
	res, now := result{leased: true, followed: true}, p.r.now()
	var missing error
	if p.unheard {
		missing = errUnheard
	}
	for _, v := range votes {
		if v.live() {
			res.stamps = append(res.stamps, v.entry.Stamps...)
			res.keepAtMost(max(v.entry.Expires-now, 0))
			continue
		}
		res.keepAtMost(min(p.req.table.Hold, keepFailure))
		if zone := p.members[v.member].zone; v.entry == nil {
			missing = fmt.Errorf("member %s is not answering", zone)
		} else if !v.has() {
			missing = fmt.Errorf("member %s: %s", zone, cmp.Or(v.entry.Note, noteStale).Text)
		}
	}
	if len(votes) == 0 {
		res.keepAtMost(p.req.table.Hold)
	}

	chosen := slices.DeleteFunc(slices.Clone(votes), func(v vote) bool { return !v.has() })
	switch {
	case len(chosen) == 0 && missing != nil:
		return result{}, missing
	case len(chosen) == 0:
		res.Traits = wire.Traits{Rcode: dns.RcodeNameError, Authoritative: true}
		res.Authority = []dns.RR{newSOA(p.req.route.zone, nil)}
		return res, nil
	case !p.merge: // the first live member, or else the first with stale data
		first := max(slices.IndexFunc(chosen, vote.live), 0)
		chosen = chosen[first : first+1]
	}
	parts := make([]wire.Records, len(chosen))
	for i, v := range chosen {
		var err error
		if parts[i], err = p.records(v); err != nil {
			return result{}, err
		}
		res.stale = res.stale || !v.live()
	}
	if res.Records = union(parts, p.req); p.merge && missing != nil {
		res.Note = noteMemberMissing
	}
	return res, nil
}

// records returns a member's answer under the group's name. SRV targets keep
// the member's zone, since two clusters may both have a node n1.
func (p *poll) records(v vote) (wire.Records, error) {
	records, err := v.entry.Unpack(v.entry.Age(p.r.now()))
	for _, rr := range slices.Concat(records.Chain, records.Set) {
		if h := rr.Header(); strings.EqualFold(h.Name, v.name) {
			h.Name = p.req.name
		}
	}
	if len(records.Set) > 0 {
		records.Authority = nil
	} else if len(records.Chain) == 0 {
		records.Authority, records.Additional = []dns.RR{newSOA(p.req.route.zone, findSOA(records.Authority))}, nil
	}
	return records, err
}

// union merges answers. A CNAME cannot stand beside other records, so where
// several members have records, chains are flattened to what they lead to.
func union(parts []wire.Records, req request) wire.Records {
	full := slices.DeleteFunc(slices.Clone(parts), func(part wire.Records) bool { return len(part.Set) == 0 })
	switch {
	case len(full) == 0:
		return parts[max(slices.IndexFunc(parts, func(part wire.Records) bool { return len(part.Chain) > 0 }), 0)]
	case len(full) == 1, req.qtype == dns.TypeCNAME, req.qtype == dns.TypeANY && full[0].Set[0].Header().Rrtype == dns.TypeCNAME:
		return full[0]
	}
	merged, seen := wire.Records{Traits: full[0].Traits}, map[string]bool{}
	for _, part := range full {
		merged.Cut, merged.Note = merged.Cut || part.Cut, cmp.Or(merged.Note, part.Note)
		merged.Additional = append(merged.Additional, part.Additional...)
		for _, rr := range part.Set {
			h := rr.Header()
			for _, alias := range part.Chain {
				h.Ttl = min(h.Ttl, alias.Header().Ttl)
			}
			h.Name = req.name
			if data := dns.Type(h.Rrtype).String() + strings.TrimPrefix(rr.String(), h.String()); !seen[data] && h.Rrtype != dns.TypeCNAME {
				seen[data] = true
				merged.Set = append(merged.Set, rr)
			}
		}
	}
	merged.Additional = groupAdditional(merged.Additional)
	return merged
}
