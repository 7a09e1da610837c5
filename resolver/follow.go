package resolver

import (
	"fmt"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/report"
)

// maxFollow bounds the CNAMEs followed from one zone into another.
const maxFollow = 8

// follow fetches an answer, and where a CNAME leads into another of our zones,
// the rest from there. Later steps go straight to their source: two names that
// pointed at each other would otherwise wait on each other's flights.
func follow(req request) (result, error) {
	res, err := req.route.source.fetch(req)
	if err != nil || len(res.Chain) == 0 || res.followed {
		return res, err
	}
	res.stamps = append(res.stamps, req.table.changed.Stamp())
	checked := 0
	for steps := 0; checked < len(res.Chain) && !res.followed; checked++ {
		target := dns.CanonicalName(res.Chain[checked].(*dns.CNAME).Target)
		rt := req.table.routeOf(target)
		if rt == nil || rt == req.route {
			continue
		}
		if steps++; steps > maxFollow {
			return result{}, errChain
		}
		req.route, req.name = rt, target
		req.trace.Add(report.StepRoute, "following a CNAME to %s in zone %s", target, rt.zone)
		rest, err := rt.source.fetch(req)
		if err != nil {
			return result{}, fmt.Errorf("following a CNAME: %w", err)
		}
		res.dependOn(&rest)
		res.followed = rest.followed
		res.Rcode, res.Ordered, res.Cut = rest.Rcode, res.Ordered || rest.Ordered, rest.Cut
		res.Chain = append(res.Chain[:checked+1], rest.Chain...)
		res.Set, res.Authority, res.Additional = rest.Set, rest.Authority, rest.Additional
	}
	return res, nil
}
