// Package alias finishes an answer that names another host. It looks up the
// target of a CNAME in the zone that holds it. It may import route, fetch and
// source.
package alias

import (
	"fmt"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/fetch"
	"github.com/zoneferry/zoneferry/resolver/internal/route"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

// Finish returns the whole answer to q, given its source's own answer.
func Finish(q *route.Query, direct fetch.Answer) (source.Result, error) {
	records, err := direct.Records(q.Now())
	if err != nil {
		return source.Result{}, err
	}
	res := source.Result{Records: records}
	res.Stale = direct.Stale()
	direct.Limit(&res.Lifetime)
	res.Stamps = append(res.Stamps, q.Route.Table.Stamp())

	for i, link := range res.Chain {
		target := dns.CanonicalName(source.Target(link))
		holder := q.Route.Table.FindName(target)
		if holder != nil && holder != q.Route {
			source.CutChain(&res.Records, i+1)
			err = follow(q, &res, holder, target)
			break
		}
	}
	return res, err
}

// follow looks up the target of res's last CNAME, and appends what it finds.
func follow(q *route.Query, res *source.Result, holder *route.Route, target string) error {
	q.Trace.Add(report.StepRoute, "following a CNAME to %s in zone %s", target, holder.Zone)
	answer := q.NextAlias(holder, target).Wait()
	rest, err := answer.Records(q.Now())
	if err != nil {
		return fmt.Errorf("following a CNAME: %w", err)
	}
	answer.Limit(&res.Lifetime)
	res.Stale = res.Stale || answer.Stale()

	res.Chain = append(res.Chain, rest.Chain...)
	res.Set = rest.Set
	res.Authority = rest.Authority
	res.Additional = rest.Additional
	res.Rcode = rest.Rcode
	res.Cut = rest.Cut
	res.Ordered = res.Ordered || rest.Ordered
	if res.Note == nil {
		res.Note = rest.Note
	}
	return nil
}
