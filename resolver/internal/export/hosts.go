package export

import (
	"cmp"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/dnsrecord"
	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/alias"
	"github.com/zoneferry/zoneferry/resolver/internal/route"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

// maxHosts bounds the host names that are looked up for one answer.
const maxHosts = 32

// resolution is what a host name led to.
type resolution struct {
	records []dns.RR
	// leftToAsker means that the gateway cannot resolve it, and the asker may.
	leftToAsker bool
	err         error
}

// resolveHosts replaces each endpoint that has a host name by one for each of its
// addresses. It fails only if a lookup fails and nothing is left.
func (r *request) resolveHosts(endpoints []endpoint, resolve func(host string) resolution) ([]endpoint, error) {
	var resolved []endpoint
	var failure error
	hosts := map[string]resolution{}
	for _, e := range endpoints {
		if e.host == "" {
			resolved = append(resolved, e)
			continue
		}
		host, known := hosts[e.host]
		if !known && len(hosts) < maxHosts {
			host = resolve(e.host)
			hosts[e.host] = host
		} else if !known {
			r.partial = source.NoteHostMissing
		}
		failure = cmp.Or(failure, host.err)
		if host.leftToAsker {
			resolved = append(resolved, e)
		}
		for _, rr := range host.records {
			found := e
			found.host = ""
			found.addr, _ = dnsrecord.Address(rr)
			found.ttl = min(e.ttl, rr.Header().Ttl)
			resolved = append(resolved, found)
		}
	}
	if failure != nil && len(resolved) == 0 {
		return nil, failure
	} else if failure != nil {
		r.partial = source.NoteHostMissing
	}
	return resolved, nil
}

// resolveRuleHost resolves a host that a rule chose: one in via, or a tagged
// address. It may well be a service that is hidden itself.
func (r *request) resolveRuleHost(host string) resolution {
	table := r.Route.Table
	result := r.lookUpHost(cmp.Or(table.FindName(host), table.Outside, table.Hosts), host, r.plain)
	result.leftToAsker = false
	for _, rr := range result.records {
		addr, _ := dnsrecord.Address(rr)
		r.Trace.Add(report.StepAddress, "%s has the address %s", host, addr)
	}
	return result
}

// resolveAlias resolves an instance's own host name, as the outsider may see it.
func (r *request) resolveAlias(host string) resolution {
	table := r.Route.Table
	holder := cmp.Or(table.FindName(host), table.Outside)
	switch {
	case holder == nil:
		return resolution{leftToAsker: true}
	case !r.View.MayFollow(holder):
		hidden, err := alias.LeadsToHidden(r.Query, host, holder, &r.lifetime)
		return resolution{leftToAsker: !hidden && err == nil, err: err}
	}
	return r.lookUpHost(holder, host, r.View)
}

func (r *request) lookUpHost(holder *route.Route, host string, view *route.View) (result resolution) {
	if _, ok := dns.IsDomainName(host); !ok || dnsname.TooLong(host) {
		return resolution{} // A tagged address can hold any text.
	}
	for _, family := range []uint16{dns.TypeA, dns.TypeAAAA} {
		query := r.NextAlias(holder, host, family)
		query.View = view
		answer := query.Wait()
		answer.Include(&r.lifetime)
		records, err := answer.Records(r.Now())
		if err != nil {
			result.err = err
			break
		}
		result.records = append(result.records, records.Set...)
		result.leftToAsker = result.leftToAsker || len(records.Chain) > 0
	}
	result.leftToAsker = result.leftToAsker && len(result.records) == 0
	return result
}
