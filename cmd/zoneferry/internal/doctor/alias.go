package doctor

import (
	"context"
	"slices"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/edns"
)

// aliasEnd returns the name that a reply's CNAMEs lead to, or "" if the answer
// holds anything but CNAMEs.
func (r reply) aliasEnd() string {
	end := ""
	if r.msg == nil {
		return end
	}
	for _, rr := range r.msg.Answer {
		cname, ok := rr.(*dns.CNAME)
		if !ok {
			return ""
		}
		end = cname.Target
	}
	return end
}

// judgeAlias reports an alias that ends with no address of either family. libc
// does not follow a bare CNAME, so to most programs the name does not exist.
func (l lookup) judgeAlias(ctx context.Context) (f Finding, unresolved bool) {
	r := l.best()
	host := r.aliasEnd()
	if host == "" || l.qtype != dns.TypeA || !r.settled() {
		return Finding{}, false
	}
	var v6, direct reply
	together(
		func() { v6 = l.aside(ctx, r, l.name.fqdn, dns.TypeAAAA) },
		func() { direct = l.aside(ctx, r, host, dns.TypeA) },
	)
	if v6.answered() && v6.aliasEnd() == "" {
		return Finding{}, false
	}
	f = failed(aliasUnresolved, "%s says that %s is an alias of %s, but gives no address for it. curl and most other programs fail on that.",
		l.server, l.name, show(host))
	inZones := slices.ContainsFunc([]string{l.name.suffix(), consulZone(direct)}, func(zone string) bool {
		return zone != "" && dnsname.Within(host, zone)
	})
	switch {
	case inZones:
		return f.fix("Run doctor for %s, or correct the address that the service is registered with.", show(host)), true
	case direct.says(edns.Unserved):
		return f.fix("That host is outside the gateway's zones. Set alias_resolvers to a resolver that knows it, such as [/etc/resolv.conf]."), true
	}
	return f.fix("Check that %s has an address. If it is outside the gateway's zones, set alias_resolvers to a resolver that knows it; Consul alone needs recursors.", show(host)), true
}
