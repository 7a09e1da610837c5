package resolver

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/remote"
	"github.com/zoneferry/zoneferry/resolver/internal/fetch"
	"github.com/zoneferry/zoneferry/resolver/internal/forward"
	"github.com/zoneferry/zoneferry/resolver/internal/learned"
	"github.com/zoneferry/zoneferry/resolver/internal/route"
)

// rebuild publishes a table for the configuration and the peers' zones. The
// caller holds mu.
func (r *Resolver) rebuild(reconfigured bool) {
	cfg := r.cfg
	plan := route.Plan{
		Settings: fetch.Settings{Hold: cfg.Hold, Lease: cfg.Lease, Stale: cfg.Stale, MinTTL: cfg.MinTTL, MaxPending: cfg.MaxPending},
		// A zone that is configured by name wins over a reverse range, and
		// both win over a peer's zone.
		Specs:   slices.Concat(r.clusterSpecs(), r.reverseSpecs(), r.peers.specs),
		Unheard: r.heard.Unheard, Accept: r.heard.Accept, Nameservers: cfg.Nameservers,
	}
	if r.aliasResolvers != nil {
		outside := r.aliasResolvers.spec(".")
		plan.Outside = &outside
	}
	for _, group := range cfg.Groups {
		plan.Groups = append(plan.Groups, route.GroupSpec(group))
	}
	r.builder.Build(plan, reconfigured, func(table *route.Table) {
		r.current.Store(&snapshot{Config: cfg, table: table, unserved: unserved(table.Zones())})
	})
}

// cluster is a configured cluster, and the source that runs with those settings.
type cluster struct {
	Cluster
	source *forward.Source
	queue  *fetch.Queue
}

// updateClusters gives each configured cluster a source, and returns the
// clusters that are no longer needed. The caller holds mu.
func (r *Resolver) updateClusters() (retired []*cluster) {
	running, old := r.allClusters(), r.clusters
	r.clusters = make(map[string]*cluster, len(r.cfg.Clusters))
	for _, settings := range r.cfg.Clusters {
		r.clusters[settings.Name] = r.keepOrStart(old[settings.Name], settings)
	}
	if len(r.cfg.AliasResolvers) == 0 {
		r.aliasResolvers = nil
	} else {
		settings := Cluster{Name: "alias_resolvers", Zones: []string{"."}, Upstreams: r.cfg.AliasResolvers}
		r.aliasResolvers = r.keepOrStart(r.aliasResolvers, settings.withDefaults())
	}
	return slices.DeleteFunc(running, func(c *cluster) bool { return c == r.clusters[c.Name] || c == r.aliasResolvers })
}

// allClusters includes the one that stands for the alias resolvers.
func (r *Resolver) allClusters() []*cluster {
	all := slices.Collect(maps.Values(r.clusters))
	if r.aliasResolvers != nil {
		all = append(all, r.aliasResolvers)
	}
	return all
}

func (r *Resolver) keepOrStart(running *cluster, settings Cluster) *cluster {
	if running != nil && running.equal(settings) {
		return running
	}
	return r.newCluster(settings)
}

func (r *Resolver) newCluster(c Cluster) *cluster {
	return &cluster{Cluster: c, queue: fetch.NewQueue(forward.MaxFetches), source: forward.New(forward.Config{
		Name: c.Name, Consul: c.Consul, Zones: c.Zones, Domain: c.Domain, ShortNames: c.ShortNames,
		Upstreams: c.Upstreams, Discovered: c.Discovered, Transport: c.Transport, Policy: c.Policy,
		Changes: c.Changes, Mark: r.marks.forName, Log: r.log,
	})}
}

func (c *cluster) spec(zone string) route.Spec {
	return route.Spec{Zone: zone, Source: c.source, Queue: c.queue}
}

func (r *Resolver) clusterSpecs() []route.Spec {
	var specs []route.Spec
	for _, settings := range r.cfg.Clusters {
		for _, zone := range settings.Zones {
			specs = append(specs, r.clusters[settings.Name].spec(zone))
		}
	}
	return specs
}

// reverseSpecs turns the clusters' reverse ranges into zones. The narrowest
// range comes first, and so wins.
func (r *Resolver) reverseSpecs() []route.Spec {
	type clusterRange struct {
		netip.Prefix
		cluster *cluster
	}
	var ranges []clusterRange
	for _, settings := range r.cfg.Clusters {
		for _, prefix := range settings.Reverse {
			ranges = append(ranges, clusterRange{prefix, r.clusters[settings.Name]})
		}
	}
	slices.SortStableFunc(ranges, func(a, b clusterRange) int { return b.Bits() - a.Bits() })
	var specs []route.Spec
	for _, each := range ranges {
		for _, zone := range dnsname.ReverseZones(each.Prefix) {
			spec := each.cluster.spec(zone)
			spec.Reverse = true
			specs = append(specs, spec)
		}
	}
	return specs
}

// peerSources is the sources of the learned zones.
type peerSources struct {
	specs  []route.Spec
	byZone map[string]*learned.Source
	// Each peer has one queue. With one for each zone, a dead peer with many
	// zones would take many shares of the pending queries.
	queues map[remote.Peer]*fetch.Queue
}

func (p *peerSources) update(routes []remote.Route) {
	next := peerSources{byZone: map[string]*learned.Source{}, queues: map[remote.Peer]*fetch.Queue{}}
	for _, heard := range routes {
		source := p.byZone[heard.Name]
		if source == nil || !source.Update(heard) {
			source = learned.New(heard)
		}
		nearest := heard.Peers[0]
		queue := cmp.Or(next.queues[nearest], p.queues[nearest], fetch.NewQueue(learned.MaxFetches))
		next.byZone[heard.Name] = source
		next.queues[nearest] = queue
		next.specs = append(next.specs, route.Spec{Zone: heard.Name, Source: source, Queue: queue, Distance: heard.Distance})
	}
	*p = next
}
