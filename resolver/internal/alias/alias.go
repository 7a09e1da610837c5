// Package alias finishes an answer that names another host. It looks up the
// target of a CNAME in the zone that holds it. It may import route, fetch and
// source.
package alias

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/fetch"
	"github.com/zoneferry/zoneferry/resolver/internal/route"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

// Finish returns the whole answer to q, given its source's own answer. If edit is
// not nil, it is applied to the source's own records where they are the ones given.
func Finish(q *route.Query, direct fetch.Answer, edit func(*source.Result)) (source.Result, error) {
	res, err := direct.Result(q.Now())
	if err != nil {
		return source.Result{}, err
	}
	res.Stamps = append(res.Stamps, q.Route.Table.Stamp())
	links, next := nextStep(q, &res, direct.Entry.Captured)
	if next == nil {
		needsGlue := direct.Entry.Unfinished && len(res.Chain) == 0
		if edit != nil {
			edit(&res)
		}
		if needsGlue {
			addGlue(q, &res)
		}
		return res, nil
	}

	isCaptured := direct.Entry.Captured && links == len(res.Chain)
	res, err = finishChain(q, res, links, next, isCaptured)
	isDead := err != nil || res.Rcode == dns.RcodeNameError
	if isDead && direct.Entry.Rcode == dns.RcodeSuccess {
		return afterDeadAlias(q, res, err, edit)
	}
	return res, err
}

// finishChain keeps the first links CNAMEs of res, and asks next for the rest.
func finishChain(q *route.Query, res source.Result, links int, next *route.Route, isCaptured bool) (source.Result, error) {
	source.CutChain(&res.Records, links)
	if !q.View.MayFollow(next) {
		q.Trace.Add(report.StepRoute, "leaving a CNAME into zone %s to the asker", next.Zone)
		hidden, err := LeadsToHidden(q, source.FinalName(&res.Records, q.Name), next, &res.Lifetime)
		if hidden {
			hide(q, &res)
		}
		return res, err
	}
	if err := follow(q, &res, next); err != nil {
		return source.Result{}, err
	}
	if q.View.Outsider && res.Rcode == dns.RcodeNameError && q.Route.Table.HasExports {
		hide(q, &res) // A hidden target looks like a missing one.
		return res, nil
	}
	dropMisleadingCNAMEs(q, &res, isCaptured, links-1)
	return res, nil
}

// nextStep finds the first CNAME whose target the source cannot speak for. It
// returns the number of CNAMEs up to that one, and the route to ask for its
// target. The route is nil if the answer is as whole as it can be made.
func nextStep(q *route.Query, res *source.Result, captured bool) (links int, next *route.Route) {
	table := q.Route.Table
	isLocalConsul := q.Route.Local && q.Route.Consul
	// Consul trims what it chases, so alias_resolvers are preferred to its recursors.
	trustsChase := len(res.Set) > 0 && !isLocalConsul
	for i, link := range res.Chain {
		isLast := i == len(res.Chain)-1
		holder := table.FindName(source.Target(link))
		switch {
		case isLast && captured:
			return i + 1, q.Route
		case holder == nil:
			if table.Outside != nil && q.Route != table.Outside && !trustsChase {
				return i + 1, table.Outside
			}
		case holder != q.Route, q.View.Outsider && holder.Exports != nil:
			// A server's own chase knows nothing of exports.
			return i + 1, holder
		case isLast && len(res.Set) == 0 && res.Rcode == dns.RcodeSuccess:
			// The server did not chase it, or its chase was dropped.
			return i + 1, holder
		}
	}
	return 0, nil
}

// follow looks up the target of res's last CNAME, and appends what it finds.
func follow(q *route.Query, res *source.Result, next *route.Route) error {
	target := dns.CanonicalName(source.FinalName(&res.Records, q.Name))
	if next == q.Route.Table.Outside {
		q.Trace.Add(report.StepRoute, "following a CNAME to %s through alias_resolvers", target)
	} else {
		q.Trace.Add(report.StepRoute, "following a CNAME to %s in zone %s", target, next.Zone)
	}
	answer := q.NextAlias(next, target, q.Type).Wait()
	rest, err := answer.Result(q.Now())
	if err != nil {
		return explain(err)
	}
	res.Include(&rest.Lifetime)
	res.Extra = rest.Extra

	res.Chain = append(res.Chain, rest.Chain...)
	res.Set = rest.Set
	res.Authority = rest.Authority
	res.Additional = rest.Additional
	res.Rcode = rest.Rcode
	res.Cut = rest.Cut
	res.Ordered = res.Ordered || rest.Ordered
	res.Note = cmp.Or(res.Note, rest.Note)
	return nil
}

// explain says once that a failure lies behind a CNAME, however many there were.
func explain(err error) error {
	const prefix = "following a CNAME: "
	if strings.HasPrefix(err.Error(), prefix) {
		return err
	}
	return fmt.Errorf(prefix+"%w", err)
}
