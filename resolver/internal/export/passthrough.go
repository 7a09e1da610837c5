package export

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/dnsrecord"
	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/alias"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// passesAddressesThrough reports whether the source's own address records can be
// given. They are preferred to a list of endpoints: a reply holds four times as
// many of them as of SRV records, and an alias keeps its CNAME.
func (r *request) passesAddressesThrough() bool {
	rule := r.rule
	needsBothTags := rule.Tag != "" && r.name.Tag != "" && r.name.Tag != rule.Tag
	return r.Type != dns.TypeSRV && len(rule.Via) == 0 && rule.TaggedAddress == "" && !needsBothTags
}

// passThrough answers from the source's own addresses. Every type is derived from
// those, so that no other record can show a hidden name.
func (r *request) passThrough() (wire.Records, error) {
	family := dns.TypeA
	if r.Type == dns.TypeAAAA {
		family = dns.TypeAAAA
	}
	records, withheld, err := r.addresses(family)
	if err != nil || records.Rcode != dns.RcodeSuccess {
		return r.missing(), err
	}
	needsOtherFamily := len(records.Set) == 0 && (len(r.rule.Keep) > 0 || r.Type == dns.TypeANY)
	if needsOtherFamily {
		other, otherWithheld, err := r.addresses(source.OtherFamily(family))
		if err != nil {
			return wire.Records{}, err
		}
		if len(other.Set) == 0 && (withheld || otherWithheld) {
			return r.noAddressLeft(noneKept), nil
		}
		if r.Type == dns.TypeANY {
			records = other
		}
	}
	switch {
	case r.Type == dns.TypeCNAME && len(records.Chain) > 0:
		return source.Own(r.Zone, records.Chain[0]).Records, nil
	case r.Type == dns.TypeTXT && !r.Route.Consul && len(records.Chain) == 0:
		return r.text()
	case r.Type != family && r.Type != dns.TypeANY:
		return source.Own(r.Zone).Records, nil
	}
	records.Authority = nil
	records.Additional = nil
	source.EnsureSOA(&records, &r.Question)
	return records, nil
}

// addresses returns the kept addresses of one family, under the asked name. It
// reports whether the rule's ranges left any out.
func (r *request) addresses(family uint16) (records wire.Records, withheld bool, err error) {
	asked := r.name
	asked.Tag = cmp.Or(r.rule.Tag, asked.Tag)
	full := r.fullName(asked)
	if dnsname.TooLong(full) {
		return r.missing(), false, nil
	}
	query := r.Next(r.Route, full, family)
	direct := r.WaitDirect(full, family)
	if direct.Entry.AliasDropped {
		direct.Include(&r.lifetime)
		if mixed, err := alias.IsMixed(&query, &r.lifetime); mixed || err != nil {
			return source.Own(r.Zone).Records, false, err
		}
		return r.hideDroppedAlias(), false, nil
	}
	res, err := alias.Finish(&query, direct, nil)
	if err != nil {
		return wire.Records{}, false, err
	}
	r.lifetime.Include(&res.Lifetime)

	if len(r.rule.Keep) > 0 {
		// Whoever followed the CNAMEs could find addresses outside the ranges.
		withheld = len(res.Chain) > 0 && len(res.Set) == 0
		res.Chain = nil
		res.Set = slices.DeleteFunc(res.Set, func(rr dns.RR) bool {
			addr, _ := dnsrecord.Address(rr)
			kept := r.keeps(addr)
			withheld = withheld || !kept
			return !kept
		})
	}
	owners := res.Set
	if len(res.Chain) > 0 {
		owners = res.Chain[:1]
	}
	for _, rr := range owners {
		rr.Header().Name = r.Name
	}
	return res.Records, withheld, nil
}

const noneKept = "no address lies in the ranges that the export keeps"

func (r *request) keeps(addr netip.Addr) bool {
	kept := r.rule.Keeps(addr)
	if !kept {
		r.Trace.Add(report.StepAddress, "%s is withheld: it is outside keep", addr)
	}
	return kept
}

// text gives the TXT records of an exported name on a plain DNS server.
func (r *request) text() (wire.Records, error) {
	records, err := r.lookUp(r.name, dns.TypeTXT)
	if err != nil || len(records.Chain) > 0 {
		return source.Own(r.Zone).Records, err
	}
	return source.Own(r.Zone, records.Set...).Records, nil
}
