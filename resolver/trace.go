package resolver

import (
	"time"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/cache"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

func traceRoute(q *question) {
	rt := q.route
	kind, name := rt.Describe()
	q.trace.Add(report.StepRoute, "zone %s leads to %s %s", rt.Zone, kind, name)
	if rt.Cordoned {
		q.trace.Add(report.StepRoute, "the zone is cordoned: it answers as usual, but groups avoid it")
	}
	if rt.Group != nil {
		return
	}
	asked := rt.Scope(source.Question{Name: dnsname.FromWire(q.name), Type: q.qtype})
	if upstream := rt.Source.UpstreamName(asked); upstream != asked.Name {
		q.trace.Add(report.StepRename, "the upstreams know it as %s", upstream)
	}
}

func traceCache(q *question, e *cache.Entry) {
	trace, now := q.trace, q.asked
	switch {
	case q.fresh:
		trace.Add(report.StepCache, "bypassed")
	case e == nil:
		trace.Add(report.StepCache, "miss")
	case e.Fresh(now):
		trace.Add(report.StepCache, "hit: fetched %s ago, kept for up to %s more",
			(now - e.Fetched).Round(time.Millisecond), (e.Expires - now).Round(time.Millisecond))
	case now < e.Expires:
		trace.Add(report.StepCache, "miss: a change ended the cached answer")
	default:
		trace.Add(report.StepCache, "miss: the cached answer expired %s ago", (now - e.Expires).Round(time.Millisecond))
	}
}
