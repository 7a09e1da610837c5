package forward

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsrecord"
	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/consuldns"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
	"github.com/zoneferry/zoneferry/resolver/internal/upstream"
)

const (
	// An answer from a server that may be behind is kept for minKeep at first.
	minKeep = 25 * time.Millisecond
	// An answer that was costly to fetch is kept longer, so that asking again
	// takes only a small part of the server's time. A record counts as
	// keepPerRecord, which matters where the fetch was too quick to measure well.
	keepPerFetchTime = 25
	keepPerRecord    = 500 * time.Microsecond
)

// track asks the cluster's tracker on what terms an answer may be kept.
func (s *Source) track(name string) lease.Terms {
	if s.cfg.Changes == nil {
		return lease.Terms{}
	}
	return s.cfg.Changes.Track(name)
}

// fetched is one exchange with the cluster's servers.
type fetched struct {
	upstream.Reply
	took   time.Duration
	domain string
}

// applyTerms decides how long a cluster's answer may be kept. It comes before
// the answer is renamed.
func applyTerms(res *source.Result, terms lease.Terms, reply fetched, q *source.Question) {
	res.Stamps = terms.Stamps
	maybeHiddenByACLs := reply.Denied && res.Rcode == dns.RcodeNameError
	res.Brief = res.Brief || reply.Partial || maybeHiddenByACLs
	if reply.Partial {
		res.Note = source.NoteOverUDP
	} else if reply.Capped {
		res.Note = source.NoteCapped
	}
	if terms.Judge == nil {
		return
	}

	verdict := terms.Judge.Judge(&lease.Answer{
		Type: q.Type, Denied: res.Rcode == dns.RcodeNameError, Full: reply.Capped || reply.Partial, Endpoints: endpoints(res),
	})
	if verdict.MayLag {
		// Keeping each answer for as long as the lag has lasted doubles the time
		// from one fetch to the next.
		costly := max(keepPerFetchTime*reply.took, keepPerRecord*time.Duration(len(res.Set)))
		res.KeepAtMost(max(minKeep, costly, verdict.Lag))
		res.Brief = true
	}
	leasable := !res.Brief && !consuldns.LeadsToHostName(&res.Records, reply.domain)
	switch {
	case verdict.Trust == lease.Contradicted:
		res.Brief = true
		q.Trace.Add(report.StepCache, "the answer disagrees with the watch, and gets no lease")
	case verdict.Trust == lease.Confirmed && leasable:
		res.Leased = true
		q.Trace.Add(report.StepCache, "a watch covers this name, and agrees with the answer")
	case verdict.Trust == lease.Growing && leasable:
		res.Leased = true
		res.OnProbation = true
		res.Quiet = verdict.Quiet
		q.Trace.Add(report.StepCache, "a watch covers this name; its lease grows while the answer stays the same")
	}
}

// endpoints returns the part of an answer that a watch can check.
func endpoints(res *source.Result) []lease.Endpoint {
	var glue map[string]netip.Addr
	for _, rr := range res.Additional {
		if addr, ok := dnsrecord.Address(rr); ok {
			if glue == nil {
				glue = map[string]netip.Addr{}
			}
			glue[rr.Header().Name] = addr
		}
	}
	list := make([]lease.Endpoint, 0, len(res.Set))
	for _, rr := range res.Set {
		switch rr := rr.(type) {
		case *dns.A, *dns.AAAA:
			addr, _ := dnsrecord.Address(rr)
			list = append(list, lease.Endpoint{Addr: addr})
		case *dns.SRV:
			list = append(list, lease.Endpoint{Addr: glue[rr.Target], Target: rr.Target, Port: rr.Port, Weight: rr.Weight})
		case *dns.PTR:
			list = append(list, lease.Endpoint{Target: rr.Ptr})
		}
	}
	return list
}

// checkDatacenter returns an error in place of an NXDOMAIN for a name in a
// datacenter that has lately left the WAN pool. Consul denies such names, but
// the cause is an outage, which stale answers should cover.
func (s *Source) checkDatacenter(terms lease.Terms, q *source.Question) error {
	if terms.Departure == nil {
		return nil
	}
	// The list is read every few seconds. If records are about to be lost, it
	// is worth reading now.
	ago, left := terms.Departure(q.HasRecords)
	if left && ago < q.StaleFor {
		return fmt.Errorf("cluster %s: the name's datacenter has left the WAN pool", s.cfg.Name)
	}
	return nil
}
