package resolver

import (
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/cache"
)

const (
	// askRestAfter is how long a failover gives its first member before it asks
	// the others too, so that their answers are at hand if it stays silent.
	askRestAfter = 100 * time.Millisecond
	// tardyPatience replaces staleAfter for a member that used it up last time.
	tardyPatience = 25 * time.Millisecond
	// tardyFor bounds that, since a member may recover with no poll waiting.
	tardyFor = 10 * time.Second
)

// poll is one question put to a group's members, through the cache.
type poll struct {
	*group
	req     request
	unheard bool
	votes   []vote
	asked   int
	started time.Time
	late    chan vote
}

// vote is one member's part. Its answer has no entry until it is in.
type vote struct {
	index, member int
	name          string
	served
}

func (v vote) has() bool  { return v.entry != nil && v.entry.Rcode == dns.RcodeSuccess }
func (v vote) live() bool { return v.entry != nil && !failed(v.entry) && !v.stale && !v.entry.Stale }

func (p *poll) run() (result, error) {
	p.started, p.late = time.Now(), make(chan vote, len(p.votes))
	if !p.merge {
		p.ask(min(1, len(p.votes)))
	}
	for {
		for len(p.late) > 0 { // or a timer could pass over votes that are in
			v := <-p.late
			p.votes[v.index] = v
		}
		wakeAt, counted := p.tally()
		if p.asked < len(p.votes) && counted > p.asked {
			// Only a first member that may yet answer holds the others back.
			restAt := p.started.Add(askRestAfter)
			if p.merge || wakeAt.IsZero() || p.tardy(p.votes[0]) || !time.Now().Before(restAt) {
				p.ask(len(p.votes))
				continue
			}
			wakeAt = restAt
		}
		if wakeAt.IsZero() {
			return p.combine(p.votes[:counted])
		}
		select {
		case v := <-p.late:
			p.votes[v.index] = v
		case <-time.After(time.Until(wakeAt)):
		}
	}
}

// ask puts the question to the members up to n.
func (p *poll) ask(n int) {
	for ; p.asked < n; p.asked++ {
		v := p.votes[p.asked]
		v.index = p.asked
		rt := p.members[v.member]
		key := cache.NewKey(p.r.seed, rt.id, p.req.qtype, wireName(v.name))
		p.votes[v.index].served, _ = p.r.lookup(p.req.table, rt, &key, p.r.now(), p.req.trace, func() func(served) {
			return func(answer served) {
				if v.served = answer; v.live() {
					p.tardyUntil[v.member].Store(0)
				}
				p.late <- v
			}
		})
	}
}

// tally returns how many votes bear on the answer, and until when some of them
// are worth waiting for. The time is zero if none is.
func (p *poll) tally() (wakeAt time.Time, counted int) {
	now, anyAnswer := time.Now(), slices.ContainsFunc(p.votes, vote.has)
	for i, v := range p.votes {
		if !p.merge && v.has() && v.live() {
			return wakeAt, i + 1
		}
		if v.entry != nil || i >= p.asked || p.members[v.member].source.down() {
			continue
		}
		until := p.req.deadline
		if anyAnswer && p.tardy(v) {
			until = p.started.Add(tardyPatience)
		} else if anyAnswer {
			until = p.started.Add(staleAfter)
		}
		if now.Before(until) && (wakeAt.IsZero() || until.Before(wakeAt)) {
			wakeAt = until
		}
	}
	return wakeAt, len(p.votes)
}

// tardy reports whether a vote's member was given up on lately, and has not
// answered since.
func (p *poll) tardy(v vote) bool { return p.r.now() < time.Duration(p.tardyUntil[v.member].Load()) }

// noteSilent remembers the members that kept the poll waiting in vain.
func (p *poll) noteSilent(votes []vote) {
	for _, v := range votes {
		if !v.live() {
			p.req.trace.Add(report.StepAttempt, "member %s gave no live answer", p.members[v.member].zone)
			if time.Since(p.started) >= staleAfter || p.tardy(v) {
				p.tardyUntil[v.member].Store(int64(p.r.now() + tardyFor))
			}
		}
	}
}
