package export

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/internal/report"
)

// endpoint is one place where the service can be reached.
type endpoint struct {
	addr netip.Addr
	// host is set in place of addr for a name that is still to be resolved.
	host                   string
	priority, weight, port uint16
	ttl                    uint32
	// instance tells the endpoints of one instance from those of another.
	instance int
}

func endpointAt(host string, port uint16) endpoint {
	e := endpoint{priority: 1, weight: 1, port: port}
	if addr, err := netip.ParseAddr(host); err == nil {
		e.addr = addr.Unmap()
	} else {
		e.host = dns.CanonicalName(host)
	}
	return e
}

// endpoints returns where the rule sends the asker, and whether the service has a
// healthy instance at all.
func (r *request) endpoints() (endpoints []endpoint, exists bool, err error) {
	if r.rule.TaggedAddress != "" {
		endpoints, exists, err = r.taggedEndpoints()
		if err != nil {
			return nil, false, err
		}
		endpoints, err = r.resolveHosts(numbered(endpoints), r.resolveRuleHost)
		return endpoints, exists, err
	}
	endpoints, exists, err = r.ownEndpoints()
	if err != nil || !exists {
		return nil, false, err
	}
	if len(r.rule.Via) > 0 {
		r.instanceCount = r.countBehindVia(endpoints)
		endpoints, err = r.resolveHosts(r.viaEndpoints(endpoints), r.resolveRuleHost)
		return endpoints, true, err
	}
	hadEndpoints := len(endpoints) > 0
	endpoints, err = r.resolveHosts(numbered(endpoints), r.resolveAlias)
	// An alias whose target is hidden is hidden too.
	return endpoints, len(endpoints) > 0 || !hadEndpoints, err
}

// numbered marks each endpoint as an instance of its own.
func numbered(endpoints []endpoint) []endpoint {
	for i := range endpoints {
		endpoints[i].instance = i
	}
	return endpoints
}

// countBehindVia counts the instances that lie in the rule's ranges. If none does,
// the ranges are meant for the via addresses alone, and every instance counts.
func (r *request) countBehindVia(instances []endpoint) int {
	kept := 0
	for _, e := range instances {
		if r.rule.Keeps(e.addr) {
			kept++
		}
	}
	return cmp.Or(kept, len(instances))
}

func countInstances(endpoints []endpoint) int {
	instances := map[int]bool{}
	for _, e := range endpoints {
		instances[e.instance] = true
	}
	return len(instances)
}

// ownEndpoints returns the instances that DNS shows for the asker's tag and the rule's.
func (r *request) ownEndpoints() (endpoints []endpoint, exists bool, err error) {
	asked := r.name
	asked.Tag = cmp.Or(asked.Tag, r.rule.Tag)
	endpoints, exists, err = r.endpointsInDNS(asked)
	if err != nil || r.rule.Tag == "" || r.rule.Tag == asked.Tag {
		return endpoints, exists, err
	}
	asked.Tag = r.rule.Tag
	allowed, _, err := r.endpointsInDNS(asked)
	isAllowed := map[endpoint]bool{}
	for _, e := range allowed {
		e.ttl = 0
		isAllowed[e] = true
	}
	endpoints = slices.DeleteFunc(endpoints, func(e endpoint) bool {
		e.ttl = 0
		return !isAllowed[e]
	})
	return endpoints, len(endpoints) > 0, err
}

func (r *request) endpointsInDNS(n name) (endpoints []endpoint, exists bool, err error) {
	records, err := r.serviceRecords(n)
	if err != nil || records.Rcode != dns.RcodeSuccess {
		return nil, false, err
	}
	r.partial = cmp.Or(r.partial, records.Note)
	glue := glueByTarget(records.Additional)
	for _, rr := range records.Set {
		srv := rr.(*dns.SRV)
		e := endpoint{priority: srv.Priority, weight: srv.Weight, port: srv.Port, ttl: srv.Hdr.Ttl}
		target := dns.CanonicalName(srv.Target)
		// A target that is left with no glue is an alias.
		if len(glue[target]) == 0 {
			e.host = target
			endpoints = append(endpoints, e)
		}
		for _, addr := range glue[target] {
			e.addr = addr
			endpoints = append(endpoints, e)
		}
	}
	return endpoints, true, nil
}

// taggedEndpoints returns the tagged address of each healthy instance that has one.
func (r *request) taggedEndpoints() (endpoints []endpoint, exists bool, err error) {
	if r.name.Port != "" {
		return nil, false, nil // A tagged address has no named ports.
	}
	instances, err := r.instances()
	if err != nil {
		return nil, false, err
	}
	for _, in := range r.healthy(instances) {
		if !in.HasTag(r.name.Tag) || !in.HasTag(r.rule.Tag) {
			continue
		}
		exists = true
		if tagged := in.Tagged[r.rule.TaggedAddress]; tagged.Host != "" {
			e := endpointAt(tagged.Host, tagged.Port)
			e.weight = in.Weight
			endpoints = append(endpoints, e)
		} else {
			r.Trace.Add(report.StepAddress, "an instance is left out: it has no tagged address %s", r.rule.TaggedAddress)
		}
	}
	return endpoints, exists, nil
}

// healthy returns the instances that Consul's DNS would give.
func (r *request) healthy(instances []lease.Instance) []lease.Instance {
	healthy := slices.DeleteFunc(slices.Clone(instances), func(in lease.Instance) bool { return len(in.Failing) > 0 })
	passing := slices.DeleteFunc(slices.Clone(healthy), func(in lease.Instance) bool { return in.Warning })
	if len(passing) == len(healthy) {
		return healthy
	}
	// Only DNS shows whether Consul is set to leave out the instances that warn.
	records, err := r.lookUp(name{Service: r.name.Service}, dns.TypeSRV)
	if err == nil && records.Note == nil && len(records.Set) <= len(passing) {
		return passing
	}
	return healthy
}

// viaEndpoints puts the rule's addresses in place of the instances'.
func (r *request) viaEndpoints(instances []endpoint) []endpoint {
	var ports []uint16
	var ttl uint32
	for _, e := range instances {
		ports = append(ports, cmp.Or(r.rule.Port, e.port))
		ttl = e.ttl
	}
	if len(ports) == 0 { // A plain DNS name may have no SRV records.
		ports = []uint16{r.rule.Port}
	}
	slices.Sort(ports)
	var endpoints []endpoint
	for _, port := range slices.Compact(ports) {
		for _, host := range r.rule.Via {
			e := endpointAt(host, port)
			e.ttl = ttl
			endpoints = append(endpoints, e)
		}
	}
	return endpoints
}
