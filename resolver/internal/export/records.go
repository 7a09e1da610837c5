package export

import (
	"cmp"
	"slices"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/resolver/internal/consuldns"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// fromEndpoints makes the answer of the asked type.
func (r *request) fromEndpoints(endpoints []endpoint) wire.Records {
	hadEndpoints := len(endpoints) > 0
	endpoints = slices.DeleteFunc(endpoints, func(e endpoint) bool {
		if e.host != "" {
			return len(r.rule.Keep) > 0 // Its addresses are not known.
		}
		return !r.keeps(e.addr)
	})
	switch {
	case len(endpoints) > 0:
	case hadEndpoints:
		return r.noAddressLeft(noneKept)
	case r.rule.TaggedAddress != "":
		return r.noAddressLeft("no instance has the tagged address " + r.rule.TaggedAddress)
	case len(r.rule.Via) > 0:
		return r.noAddressLeft("no host in the export's via has an address")
	}

	if len(r.rule.Via) == 0 {
		r.instanceCount = countInstances(endpoints)
	}
	var set, glue []dns.RR
	seen := map[endpoint]bool{}
	for _, e := range endpoints {
		identity := endpoint{addr: e.addr}
		records := source.AddressRecords(r.Name, r.Type, e.addr)
		if r.Type == dns.TypeSRV {
			identity = endpoint{addr: e.addr, host: e.host, port: cmp.Or(r.rule.Port, e.port)}
			records, glue = r.srv(e, identity.port, glue)
		}
		if !seen[identity] {
			seen[identity] = true
			set = append(set, withTTL(records, e.ttl)...)
		}
	}
	records := source.Own(r.Zone, set...).Records
	records.Additional = source.GroupAdditional(glue)
	records.Note = r.partial
	return records
}

// srv returns an endpoint's SRV record, if it has a port, and adds its glue.
func (r *request) srv(e endpoint, port uint16, glue []dns.RR) (records, allGlue []dns.RR) {
	if port == 0 && !r.Route.Consul {
		return nil, glue
	}
	target := e.host
	if target == "" {
		target = consuldns.AddrName(e.addr, r.Zone)
		glue = append(glue, withTTL(source.AddressRecords(target, dns.TypeANY, e.addr), e.ttl)...)
	}
	record := &dns.SRV{Hdr: source.Header(r.Name, dns.TypeSRV), Priority: e.priority, Weight: e.weight, Port: port, Target: target}
	return []dns.RR{record}, glue
}

func withTTL(records []dns.RR, ttl uint32) []dns.RR {
	for _, rr := range records {
		rr.Header().Ttl = ttl
	}
	return records
}
