package forward

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

// renaming carries one question's names between a zone and a cluster's domain.
type renaming struct {
	outer, inner string // the question, as the client and as the upstream know it
	zone, domain string // domain is empty for no renaming
}

func (s *Source) newRenaming(q *source.Question) renaming {
	n := renaming{outer: q.Name, inner: q.Name, zone: q.Zone, domain: s.cfg.Domain}
	switch prefix := q.Prefix(); {
	case q.Reverse:
		n.zone = s.cfg.Zones[0]
	case s.cfg.ShortNames && dns.CountLabel(prefix) == 1:
		n.inner = dnsname.Join(prefix+"service.", n.domain)
	case n.domain != "":
		n.inner = dnsname.Join(prefix, n.domain)
	}
	return n
}

func (n *renaming) tooLong() bool { return dnsname.TooLong(n.inner) }

// message renames a reply in place. An additional record that cannot be
// renamed is dropped; any other is an error.
func (n *renaming) message(m *dns.Msg) error {
	if n.domain == "" {
		return nil
	}
	for _, section := range [...][]dns.RR{m.Answer, m.Ns} {
		for _, rr := range section {
			if h := rr.Header(); dnsname.Equal(h.Name, n.inner) {
				h.Name = n.outer
			} else if !n.name(&h.Name) {
				return source.ErrTooLong
			}
			if !n.data(rr) {
				return source.ErrTooLong
			}
		}
	}
	m.Extra = slices.DeleteFunc(m.Extra, func(rr dns.RR) bool { return !n.name(&rr.Header().Name) || !n.data(rr) })
	return nil
}

// name moves one name from the domain to the zone, and reports whether it
// still fits. Names outside the domain stay as they are.
func (n *renaming) name(name *string) bool {
	prefix, ok := dnsname.Cut(*name, n.domain)
	if !ok {
		return true
	}
	*name = dnsname.Join(prefix, n.zone)
	return !dnsname.TooLong(*name)
}

func (n *renaming) data(rr dns.RR) bool {
	switch rr := rr.(type) {
	case *dns.SRV:
		return n.name(&rr.Target)
	case *dns.CNAME:
		return n.name(&rr.Target)
	case *dns.DNAME:
		return n.name(&rr.Target)
	case *dns.NS:
		return n.name(&rr.Ns)
	case *dns.SOA:
		return n.name(&rr.Ns) && n.name(&rr.Mbox)
	case *dns.PTR:
		return n.name(&rr.Ptr)
	case *dns.MX:
		return n.name(&rr.Mx)
	case *dns.SVCB:
		return n.name(&rr.Target)
	case *dns.HTTPS:
		return n.name(&rr.Target)
	case *dns.NAPTR:
		return n.name(&rr.Replacement)
	}
	return true
}
