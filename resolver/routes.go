package resolver

import (
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/resolver/internal/cache"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// source is where the answers of a route come from.
type source interface {
	fetch(req request) (result, error)
	// down reports whether a fetch is expected to fail.
	down() bool
	// share is the source's part of the bound on pending queries.
	share() *share
	// describe says what the source is, for the status and for traces.
	describe() (kind, name string)
}

// route leads one zone to its source. It does not change once in a table.
type route struct {
	id      uint32 // part of every cache key
	zone    string
	source  source
	reverse bool
	// below is a digest of the zones under this one. They hide names that the
	// route's answers may mention.
	below   uint64
	replies *replyCounts
}

// table is the configuration as a query sees it. It is replaced whole.
type table struct {
	Config
	routes  map[string]*route // by the zone's wire form
	lengths [4]uint64         // a bit for each length that a zone has
	sources int
	unheard bool // peers may have more zones, under accept
	accept  []string
	// changed ends the answers that looked at more than their own route.
	changed  *lease.Topic
	unserved *cache.Entry
}

// route finds the longest zone that holds a lower-case wire name, or nil.
func (t *table) route(name []byte) *route {
	for len(name) > 0 {
		if n := uint8(len(name)); t.lengths[n/64]&(1<<(n%64)) != 0 {
			if rt := t.routes[string(name)]; rt != nil {
				return rt
			}
		}
		name = name[name[0]+1:]
	}
	return nil
}

// routeOf is [table.route] for a name in presentation form.
func (t *table) routeOf(name string) *route { return t.route(wireName(name)) }

// sourceOf returns the source of exactly this zone, or nil.
func (t *table) sourceOf(zone string) source {
	if rt := t.routes[string(wireName(zone))]; rt != nil {
		return rt.source
	}
	return nil
}

// wireName returns a name's lower-case wire form, or nil if it is too long.
func wireName(name string) []byte {
	buf := make([]byte, len(name)+1)
	n, err := dns.PackDomainName(dns.CanonicalName(name), buf, 0, nil, false)
	if err != nil || n > wire.MaxName { // miekg/dns lets 256 octets pass
		return nil
	}
	return buf[:n]
}

// textName returns the presentation form of a name that the parser accepted.
func textName(name []byte) string {
	text, _, _ := dns.UnpackDomainName(name, 0)
	return text
}

// rebuild publishes a table for the present configuration. The caller holds mu.
func (r *Resolver) rebuild() {
	wanted := map[string]*route{}
	for _, c := range r.clusters {
		for _, zone := range c.Zones {
			wanted[zone] = &route{zone: zone, source: c}
		}
	}
	old := r.table.Load()
	r.addReverse(wanted)
	r.addLearned(wanted, old)
	r.digestBelow(wanted)

	t := &table{Config: r.cfg, routes: make(map[string]*route, len(wanted)), changed: old.changed, unheard: r.remote.Unheard, accept: r.remote.Accept}
	for _, rt := range wanted {
		r.install(t, old, rt)
	}
	r.addGroups(t, old)
	sources := map[*share]bool{}
	for _, rt := range t.routes {
		sources[rt.source.share()] = true
	}
	t.sources, t.unserved = len(sources), unserved(t.zones())
	if t.changed == nil || !maps.Equal(t.routes, old.routes) {
		t.changed = new(lease.Topic)
	}
	r.table.Store(t)
	if old.changed != nil && old.changed != t.changed {
		old.changed.Bump()
	}
}

// install adds rt to t. A route that means the same as before keeps its number,
// and with it its cache entries.
func (r *Resolver) install(t, old *table, rt *route) {
	name := string(wireName(rt.zone))
	t.lengths[len(name)/64] |= 1 << (len(name) % 64)
	was := old.routes[name]
	if was != nil && was.source == rt.source && was.below == rt.below && was.reverse == rt.reverse {
		t.routes[name] = was
		return
	}
	if was != nil && samePeers(was.source, rt.source) {
		rt.id = was.id
	} else {
		r.lastRoute++
		rt.id = r.lastRoute
	}
	switch {
	case rt.reverse:
		rt.replies = r.stats.reverse
	case was != nil && !was.reverse:
		rt.replies = was.replies
	default:
		rt.replies = new(replyCounts)
	}
	t.routes[name] = rt
}

// digestBelow fills in route.below where it matters: see unshadow.
func (r *Resolver) digestBelow(routes map[string]*route) {
	zones := slices.Collect(maps.Keys(routes))
	for _, g := range r.cfg.Groups {
		zones = append(zones, g.Zone)
	}
	for _, zone := range zones {
		for above := zone; above != "."; {
			above = dnsname.Parent(above)
			if rt := routes[above]; rt != nil {
				if c, ok := rt.source.(*cluster); ok && c.Consul {
					rt.below ^= maphash.String(r.seed, zone)
				}
			}
		}
	}
}

// zones returns the routes other than reverse ones, by name.
func (t *table) zones() []*route {
	routes := slices.SortedFunc(maps.Values(t.routes), func(a, b *route) int { return strings.Compare(a.zone, b.zone) })
	return slices.DeleteFunc(routes, func(rt *route) bool { return rt.reverse })
}
