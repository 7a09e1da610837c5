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
func LeadsToHidden(q *route.Query, target string, next *route.Route, lifetime *source.Lifetime) bool {
	if next.Group == nil {
		return false
	}
	prefix, _ := dnsname.Cut(dns.CanonicalName(target), next.Zone)
	for _, member := range next.Group.Members {
		name := dnsname.Join(prefix, member.Zone)
		if member.Exports == nil || dnsname.TooLong(name) {
			continue
		}
		shown := q.NextAlias(member, name, dns.TypeA).Wait()
		shown.Limit(lifetime)
		if shown.Entry.Rcode != dns.RcodeNameError {
			continue
		}
		own := q.Next(member, name, dns.TypeA)
		own.Direct = true
		registered := own.Wait()
		registered.Limit(lifetime)
		if registered.Entry.Rcode != dns.RcodeNameError {
			return true
		}
	}
	return false
}
