package resolver

import (
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/upstream"
)

// keepSettling is how long an answer is kept just after a change, when it may
// come from a follower that has not applied the change yet.
const keepSettling = 25 * time.Millisecond

// track must come before the fetch, so that a change during it ends the stamp.
func (c *cluster) track(req request, name string) lease.Terms {
	if c.Changes == nil || req.route.reverse {
		return lease.Terms{}
	}
	terms := c.Changes.Track(name)
	if req.trace != nil && terms.Covered {
		req.trace.Add(report.StepCache, "a watch covers this name")
	}
	return terms
}

// setTerms decides how long a cluster's answer may be kept.
func (res *result) setTerms(terms lease.Terms, reply upstream.Reply, hold time.Duration) {
	if terms.Stamp.Topic != nil {
		res.stamps = []lease.Stamp{terms.Stamp}
	}
	if terms.Settling {
		res.keepAtMost(keepSettling)
	}
	doubtful := reply.Partial || reply.Denied && reply.Msg.Rcode == dns.RcodeNameError
	if doubtful {
		res.keepAtMost(hold)
	}
	res.leased = terms.Covered && !doubtful && len(res.Chain) == 0 && !slices.ContainsFunc(res.Additional, chased)
	if reply.Partial {
		res.Note = notePartial
	} else if reply.Capped {
		res.Note = noteCapped
	}
}

// chased reports whether Consul found an additional record by looking up a
// host name. That can change without the watched service changing.
func chased(rr dns.RR) bool {
	h := rr.Header()
	return h.Rrtype == dns.TypeCNAME || !strings.Contains(h.Name, ".node.") && !strings.Contains(h.Name, ".addr.")
}
