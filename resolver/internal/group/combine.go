package group

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/resolver/internal/route"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// combine makes the group's answer from its members'. The answer ends when any
// of theirs does, so a failover moves back as promptly as it moved away.
func (p *poll) combine(answers []memberAnswer) (source.Result, error) {
	var res source.Result
	res.Leased = len(answers) > 0
	for _, a := range answers {
		a.Limit(&res.Lifetime)
	}
	missing := p.whoIsMissing(answers)
	chosen := p.choose(answers)
	if len(chosen) == 0 {
		if missing != nil {
			return source.Result{}, missing
		}
		res.Records = source.Missing(p.query.Zone).Records
		for _, a := range answers { // A member may have said why it has no address.
			res.Note = cmp.Or(res.Note, a.Entry.Note)
		}
		return res, nil
	}

	parts := make([]wire.Records, len(chosen))
	for i, a := range chosen {
		var err error
		parts[i], err = p.underGroupName(a)
		if err != nil {
			return source.Result{}, err
		}
		res.Stale = res.Stale || a.Stale()
	}
	res.Records = union(parts, &p.query.Question)
	if p.merge && missing != nil {
		res.Note = source.NoteMemberMissing
	}
	return res, nil
}

// whoIsMissing returns an error if a member might have the name but could not say.
func (p *poll) whoIsMissing(answers []memberAnswer) error {
	for _, a := range slices.Backward(answers) {
		switch {
		case a.Entry == nil:
			return fmt.Errorf("member %s is not answering", a.member.Zone)
		case !a.Live() && !a.hasName():
			return fmt.Errorf("member %s: %s", a.member.Zone, cmp.Or(a.Entry.Note, source.NoteStale).Text)
		}
	}
	if p.incomplete {
		return route.ErrUnheard
	}
	return nil
}

// choose returns the answers to give. A merge gives all that have the name. A
// failover gives the first live one, or else the first stale one.
func (p *poll) choose(answers []memberAnswer) []memberAnswer {
	chosen := slices.DeleteFunc(slices.Clone(answers), func(a memberAnswer) bool { return !a.hasName() })
	if p.merge || len(chosen) == 0 {
		return chosen
	}
	first := max(slices.IndexFunc(chosen, memberAnswer.Live), 0)
	return chosen[first : first+1]
}

// underGroupName returns a member's records as the answer to the group's name.
// SRV targets keep the member's zone, since two clusters may both have a node n1.
func (p *poll) underGroupName(a memberAnswer) (wire.Records, error) {
	records, err := a.Records(p.query.Now())
	if err != nil {
		return wire.Records{}, err
	}
	for _, rr := range slices.Concat(records.Chain, records.Set) {
		if dnsname.Equal(rr.Header().Name, a.name) {
			rr.Header().Name = p.query.Name
		}
	}
	if len(records.Set) > 0 {
		records.Authority = nil
	} else if len(records.Chain) == 0 {
		records.Authority = []dns.RR{source.NewSOA(p.query.Zone, source.FindSOA(records.Authority))}
		records.Additional = nil
	}
	return records, nil
}

// union merges answers. A CNAME cannot stand beside other records, so where
// several members have records, each chain is replaced by what it leads to.
func union(parts []wire.Records, q *source.Question) wire.Records {
	withRecords := slices.DeleteFunc(slices.Clone(parts), func(part wire.Records) bool { return len(part.Set) == 0 })
	if len(withRecords) == 0 {
		firstAlias := slices.IndexFunc(parts, func(part wire.Records) bool { return len(part.Chain) > 0 })
		return parts[max(firstAlias, 0)]
	}
	first := withRecords[0]
	if len(withRecords) == 1 || first.Set[0].Header().Rrtype == dns.TypeCNAME {
		return first
	}

	merged := wire.Records{Traits: first.Traits}
	seen := map[string]bool{}
	for _, part := range withRecords {
		merged.Cut = merged.Cut || part.Cut
		merged.Note = cmp.Or(merged.Note, part.Note)
		merged.Additional = append(merged.Additional, part.Additional...)
		for _, rr := range part.Set {
			h := rr.Header()
			h.Name = q.Name
			for _, link := range part.Chain {
				h.Ttl = min(h.Ttl, link.Header().Ttl)
			}
			data := dns.Type(h.Rrtype).String() + strings.TrimPrefix(rr.String(), h.String())
			if !seen[data] && h.Rrtype != dns.TypeCNAME {
				seen[data] = true
				merged.Set = append(merged.Set, rr)
			}
		}
	}
	merged.Additional = source.GroupAdditional(merged.Additional)
	return merged
}
