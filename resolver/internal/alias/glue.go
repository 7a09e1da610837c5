package alias

import (
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/resolver/internal/fetch"
	"github.com/zoneferry/zoneferry/resolver/internal/route"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

const (
	// Glue is a courtesy: a client can look the targets up itself. So only so
	// many targets get it, and they are not waited for long.
	maxGlueTargets = 16
	gluePatience   = 250 * time.Millisecond
)

// addGlue gives addresses to the SRV targets that are host names in the asked
// zone. Consul's own glue for those may be trimmed, and has been dropped.
func addGlue(q *route.Query, res *source.Result) {
	targets := targetsWithoutGlue(q, res)
	types := []uint16{dns.TypeA, dns.TypeAAAA}
	expected := len(targets) * len(types)
	arrivals := make(chan fetch.Answer, expected)
	for _, target := range targets {
		for _, qtype := range types {
			q.Next(q.Route, target, qtype).Start(func(answer fetch.Answer) { arrivals <- answer })
		}
	}
	timeout := time.After(min(gluePatience, time.Until(q.Deadline)))
	for ; expected > 0; expected-- {
		select {
		case answer := <-arrivals:
			answer.Limit(&res.Lifetime)
			// A target that is itself an alias has no glue (RFC 2782).
			glue, err := answer.Records(q.Now())
			if err == nil && answer.Live() && len(glue.Chain) == 0 {
				res.Additional = append(res.Additional, glue.Set...)
			}
		case <-timeout:
			res.Brief = true
			expected = 0
		}
	}
	res.Additional = source.GroupAdditional(res.Additional)
}

func targetsWithoutGlue(q *route.Query, res *source.Result) []string {
	seen := map[string]bool{}
	for _, rr := range res.Additional {
		seen[dns.CanonicalName(rr.Header().Name)] = true
	}
	var targets []string
	for _, rr := range res.Set {
		srv, ok := rr.(*dns.SRV)
		if !ok || len(targets) == maxGlueTargets {
			continue
		}
		target := dns.CanonicalName(srv.Target)
		if !seen[target] && q.Route.Table.FindName(target) == q.Route {
			targets = append(targets, target)
		}
		seen[target] = true
	}
	return targets
}
