package alias

import (
	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/resolver/internal/route"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

// hide turns an answer into the one for a name that does not exist.
func hide(q *route.Query, res *source.Result) { res.Records = source.Missing(q.Zone).Records }

// LeadsToHidden reports whether an alias into a group names a service that a local
// member has and hides. A peer follows such an alias itself, but the target alone
// would give the service's name away. The lifetime ends with what was looked at.
// It fails if a member cannot say, since either guess could be wrong.
func LeadsToHidden(q *route.Query, target string, next *route.Route, lifetime *source.Lifetime) (bool, error) {
	if next.Group == nil {
		return false, nil
	}
	prefix, _ := dnsname.Cut(dns.CanonicalName(target), next.Zone)
	for _, member := range next.Group.Members {
		name := dnsname.Join(prefix, member.Zone)
		if member.Exports == nil || dnsname.TooLong(name) {
			continue
		}
		shown := q.NextAlias(member, name, dns.TypeA).Wait()
		if shown.Failed() {
			return false, explain(shown.Err())
		}
		shown.Limit(lifetime)
		// A service that is left with no address is exported all the same.
		note := shown.Entry.Note
		if shown.Entry.Rcode != dns.RcodeNameError || note != nil && note.Code == dns.ExtendedErrorCodeFiltered {
			continue
		}
		own := q.Next(member, name, dns.TypeA)
		own.Direct = true
		registered := own.Wait()
		if registered.Failed() {
			return false, explain(registered.Err())
		}
		registered.Limit(lifetime)
		if registered.Entry.Rcode != dns.RcodeNameError {
			return true, nil
		}
	}
	return false, nil
}
