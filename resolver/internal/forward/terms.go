package forward

import (
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/consuldns"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
	"github.com/zoneferry/zoneferry/resolver/internal/upstream"
)

// keepSettling is how long an answer is kept just after a change, when it may
// come from a follower that has not applied the change yet.
const keepSettling = 25 * time.Millisecond

// track asks the cluster's tracker on what terms an answer may be kept.
func (s *Source) track(q *source.Question, name string) lease.Terms {
	if s.cfg.Changes == nil || q.Reverse {
		return lease.Terms{}
	}
	terms := s.cfg.Changes.Track(name)
	if terms.Covered {
		q.Trace.Add(report.StepCache, "a watch covers this name")
	}
	return terms
}

// applyTerms decides how long a cluster's answer may be kept. It comes before
// the answer is renamed.
func applyTerms(res *source.Result, terms lease.Terms, reply upstream.Reply, domain string) {
	if terms.Stamp.Topic != nil {
		res.Stamps = []lease.Stamp{terms.Stamp}
	}
	if terms.Settling {
		res.KeepAtMost(keepSettling)
	}
	maybeHiddenByACLs := reply.Denied && reply.Msg.Rcode == dns.RcodeNameError
	res.Brief = res.Brief || reply.Partial || maybeHiddenByACLs
	res.Leased = terms.Covered && !res.Brief && !consuldns.LeadsToHostName(&res.Records, domain)
	if reply.Partial {
		res.Note = source.NoteOverUDP
	} else if reply.Capped {
		res.Note = source.NoteCapped
	}
}
