package alias

import (
	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/resolver/internal/route"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

// IsMixed reports whether a Consul service that is an alias in q's address family
// has addresses of its own in the other. Consul gives such an answer when one
// instance has a host name and another has an address.
//
// The name then exists, whatever becomes of the alias. It must not get NXDOMAIN,
// because musl would throw away the other family's addresses.
func IsMixed(q *route.Query, lifetime *source.Lifetime) (bool, error) {
	if !q.Route.Consul || q.Type != dns.TypeA && q.Type != dns.TypeAAAA {
		return false, nil
	}
	other := q.WaitDirect(q.Name, source.OtherFamily(q.Type))
	records, err := other.Records(q.Now())
	if err != nil {
		return false, err
	}
	other.Include(lifetime)
	return len(records.Set) > 0 && len(records.Chain) == 0 && !other.Entry.AliasDropped, nil
}
