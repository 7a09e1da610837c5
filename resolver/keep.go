package resolver

import (
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/cache"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

const (
	// keepFailure is the least that RFC 9520 allows: recovery should show soon.
	keepFailure = time.Second
	// leastTime is too little to fetch in: trying would only cast doubt on a
	// server that may be well.
	leastTime = 25 * time.Millisecond
	maxTTL    = 7 * 24 * 60 * 60 // RFC 8767 4
)

// request is one question for a source.
type request struct {
	table    *table
	route    *route
	name     string // lower case
	qtype    uint16
	deadline time.Time
	trace    *report.Trace
}

// result is a source's answer, and the terms on which it may be kept.
type result struct {
	wire.Records
	stamps   []lease.Stamp
	leased   bool // the stamps will end if the answer changes
	stale    bool
	followed bool // its CNAMEs have been followed already

	limited bool
	limit   time.Duration
}

// keepAtMost bounds how long the result is kept, whatever its TTL.
func (res *result) keepAtMost(d time.Duration) {
	if !res.limited || d < res.limit {
		res.limited, res.limit = true, d
	}
}

// dependOn makes the result end no later than a part of it.
func (res *result) dependOn(part *result) {
	res.stamps = append(res.stamps, part.stamps...)
	res.stale, res.leased = res.stale || part.stale, false
	if part.limited {
		res.keepAtMost(part.limit)
	}
	if res.Note == nil {
		res.Note = part.Note
	}
}

// fetchEntry builds the entry for a flight. A failure is an entry too.
func (r *Resolver) fetchEntry(f *flight) (e *cache.Entry) {
	defer func() {
		if v := recover(); v != nil {
			r.notePanic(v)
			e = &cache.Entry{Answer: internal.Answer}
		}
		if failed(e) {
			e.Answer, e.Expires = e.Named(f.key.Name), r.now()+keepFailure
		}
		e.Route, e.Type, e.Fetched = f.key.Route, f.key.Type, f.started
	}()
	if r.now()-f.started > fetchTimeout-leastTime {
		return &cache.Entry{Answer: tooLate.Answer}
	}
	req := request{
		table: f.table, route: f.route, name: textName(f.key.Name), qtype: f.key.Type,
		deadline: r.born.Add(f.started + fetchTimeout), trace: f.trace,
	}
	res, err := follow(req)
	if err == nil && res.Rcode == dns.RcodeNameError && f.table.mayBeLearned(finalName(&res.Records, req.name)) {
		err = errUnheard
	}
	if err != nil {
		return servfail(err)
	}
	keep := max(settleTTLs(&res.Records, f.table.MinTTL), f.table.Hold)
	if res.leased {
		keep = max(keep, f.table.Lease)
	}
	if res.limited {
		keep = min(keep, res.limit)
	}
	if res.stale {
		keep = min(keep, keepFailure)
	}
	answer, err := wire.Pack(f.key.Name, &res.Records)
	if err != nil {
		return servfail(dataError(err.Error()))
	}
	e = cache.NewEntry(answer)
	// The time runs from the start of the fetch, since the data may be that old.
	e.Stamps, e.Expires, e.Stale, e.Leased = res.stamps, f.started+keep, res.stale, res.leased
	return e
}

// settleTTLs puts the records' TTLs in order, and returns the answer's own.
func settleTTLs(records *wire.Records, floor time.Duration) time.Duration {
	for _, section := range [...][]dns.RR{records.Chain, records.Set, records.Authority, records.Additional} {
		for _, rr := range section {
			rr.Header().Ttl = min(rr.Header().Ttl, maxTTL)
		}
	}
	ttl, deciding := uint32(maxTTL), records.Set
	if len(deciding) == 0 {
		deciding = records.Authority
	}
	if len(deciding)+len(records.Chain) == 0 {
		return 0
	}
	for _, rr := range deciding {
		if soa, ok := rr.(*dns.SOA); ok && len(records.Set) == 0 {
			// A cache takes the lower of the two (RFC 2308 5), so the floor
			// has to show in both.
			soa.Hdr.Ttl = min(soa.Hdr.Ttl, soa.Minttl)
			soa.Minttl = max(soa.Minttl, uint32(floor/time.Second))
		}
		ttl = min(ttl, rr.Header().Ttl)
	}
	for _, rr := range records.Set { // RFC 2181 5.2
		rr.Header().Ttl = ttl
	}
	for _, rr := range records.Chain {
		ttl = min(ttl, rr.Header().Ttl)
	}
	return time.Duration(ttl) * time.Second
}
