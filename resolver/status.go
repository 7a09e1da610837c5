package resolver

import (
	"fmt"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/report"
)

// Status describes the zones, the upstreams, the cache and the counters.
func (r *Resolver) Status() report.Resolver {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := report.Resolver{Zones: []report.Zone{}, Clusters: []report.Cluster{}, Queries: r.queries()}
	for _, rt := range r.table.Load().zones() {
		kind, name := rt.source.describe()
		status.Zones = append(status.Zones, report.Zone{Name: rt.zone, Kind: kind, Source: name})
		status.Queries.ByZone = rt.replies.appendTo(status.Queries.ByZone, rt.zone)
	}
	for _, settings := range r.cfg.Clusters {
		status.Clusters = append(status.Clusters, r.clusters[settings.Name].status())
	}
	status.Marks = []string{}
	for i := range r.stats.marks {
		if mark := r.stats.marks[i].Load(); mark != 0 {
			status.Marks = append(status.Marks, fmt.Sprintf("%016x", mark))
		}
	}
	status.Cache.MaxBytes = r.cfg.CacheBytes
	status.Cache.Entries, status.Cache.Bytes, status.Cache.Evictions = r.answers.Usage()
	return status
}

func (c *cluster) status() report.Cluster {
	status := report.Cluster{Name: c.Name, Type: "dns", Domain: c.Domain, State: report.Up}
	if c.Consul {
		status.Type = "consul"
	}
	status.Upstreams, status.Hedges = c.pool.Report()
	if c.down() {
		status.State = report.Down
	} else if slices.ContainsFunc(status.Upstreams, func(u report.Upstream) bool { return u.State != report.Up }) {
		status.State = report.Degraded
	}
	return status
}

func (r *Resolver) queries() report.Queries {
	s := r.stats
	q := report.Queries{Shed: s.shed.count.Load(), Loops: s.loops.count.Load(), Panics: s.panics.count.Load()}
	for i := range s.stripes {
		stripe := &s.stripes[i]
		q.Total += stripe.atOnce.Load()
		q.Hits += stripe.hits.Load()
		q.Misses += stripe.misses.Load()
		q.Stale += stripe.stale.Load()
		q.Partial += stripe.partial.Load()
		q.Truncated += stripe.truncated.Load()
	}
	q.Total += q.Hits
	q.WaitSeconds, q.WaitBuckets = time.Duration(s.waited.Load()).Seconds(), map[float64]uint64{}
	for i := range s.waits {
		if q.Total += s.waits[i].Load(); i < len(waitBounds) {
			q.WaitBuckets[waitBounds[i].Seconds()] = q.Total
		}
	}
	// Real zones end in a dot, so these names cannot clash with one.
	q.ByZone = s.reverse.appendTo(s.unrouted.appendTo(nil, "none"), "reverse")
	r.flights.mu.Lock()
	defer r.flights.mu.Unlock()
	q.Pending = r.flights.pending
	return q
}

func (c *replyCounts) appendTo(counts []report.Count, zone string) []report.Count {
	stripes := c.stripes.Load()
	if stripes == nil {
		return counts
	}
	for transport := range transports {
		for slot := range rcodes {
			count := report.Count{Zone: zone, Transport: transport.String(), Rcode: rcodeName(slot)}
			for i := range *stripes {
				count.N += (*stripes)[i][transport][slot].Load()
			}
			if count.N > 0 {
				counts = append(counts, count)
			}
		}
	}
	return counts
}

// rcodeName names one of the rcodes that we send, or its slot in the counters.
func rcodeName(rcode int) string {
	if rcode >= badVersSlot {
		return "BADVERS"
	}
	return dns.RcodeToString[rcode]
}

// String returns the transport's name in lower case.
func (t transport) String() string { return [transports]string{"udp", "tcp", "peer"}[t] }
