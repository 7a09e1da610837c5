package alias

import (
	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/resolver/internal/fetch"
	"github.com/zoneferry/zoneferry/resolver/internal/route"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

// IsMixed reports whether a Consul service that is an alias in q's address family
// has addresses of its own in the other. Consul gives such an answer when one
// instance has a host name and another has an address.
//
// The name then exists, whatever becomes of the alias. It must not get NXDOMAIN or
// SERVFAIL, because musl would throw away the other family's addresses.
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

// afterMissingTarget turns the NXDOMAIN of an alias into NODATA, if the service is mixed.
func afterMissingTarget(q *route.Query, res source.Result) (source.Result, error) {
	mixed, err := IsMixed(q, &res.Lifetime)
	if mixed {
		res.Records = source.Own(q.Zone).Records
	}
	return res, err
}

// afterFailedAlias turns the failure of an alias into NODATA, if the service is
// mixed. That answer is marked as partial, and is kept only briefly.
func afterFailedAlias(q *route.Query, failure error) (source.Result, error) {
	res := source.Result{Records: source.Own(q.Zone).Records}
	if mixed, _ := IsMixed(q, &res.Lifetime); !mixed { // If that cannot be known either, the first failure says more.
		return source.Result{}, failure
	}
	res.Note = source.NoteHostMissing
	res.Brief = true
	res.KeepAtMost(fetch.KeepFailure)
	return res, nil
}
