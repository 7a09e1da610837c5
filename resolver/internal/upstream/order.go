package upstream

import (
	"cmp"
	"slices"
	"time"
)

// rttBand is the difference that makes one server faster than another. Within
// it the configured order holds, so that noise does not move traffic about.
const rttBand = 2 * time.Millisecond

// A path's tier is the first thing that it is sorted by.
const (
	tierUp = iota
	tierDoubted
	tierDown
)

// rankedPath sorts by tier, then by rank. Lower comes first.
type rankedPath struct {
	path       *path
	tier, rank int
}

func compareRanked(a, b rankedPath) int { return cmp.Or(a.tier-b.tier, a.rank-b.rank) }

// order lists the paths in the order in which to try them. Paths that are down
// come last instead of not at all, since they may have recovered since their
// probe. The caller must not change the list.
func (p *Pool) order(servers []*server) []*path {
	if len(servers) == 1 && !servers[0].paths[0].down.Load() {
		return servers[0].paths
	}
	servers = withoutSuspects(servers)
	first := 0
	if p.cfg.Policy == "round_robin" {
		first = int(p.turn.Add(1) % uint32(len(servers)))
	}
	list := make([]rankedPath, 0, 8)
	for transport := range servers[0].paths {
		start := len(list)
		for i := range servers {
			s := servers[(first+i)%len(servers)]
			list = append(list, p.rank(s.paths[transport]))
		}
		sameTransport := list[start:]
		slices.SortStableFunc(sameTransport, compareRanked)
		// Interleave the transports: the first gets the ranks 0, 2, 4 and the
		// second 3, 5, 7. The second is thus tried third however many servers
		// there are, since a firewall that blocks a transport blocks it to all.
		for i := range sameTransport {
			r := &sameTransport[i]
			r.rank = 2*i + 3*transport
			if r.tier == tierDoubted { // doubt orders paths only within a transport
				r.tier = tierUp
			}
		}
	}
	slices.SortFunc(list, compareRanked)
	paths := make([]*path, len(list))
	for i, r := range list {
		paths[i] = r.path
	}
	return paths
}

// rank places a path among those of the same transport.
func (p *Pool) rank(path *path) rankedPath {
	r := rankedPath{path: path}
	if path.down.Load() {
		r.tier = tierDown
	} else if path.doubted.Load() {
		r.tier = tierDoubted
	}
	if p.cfg.Policy == "fastest" {
		r.rank = int(path.roundTrip() / rttBand)
	}
	return r
}

// withoutSuspects leaves out the servers that may hide names, if another passes
// the probe.
func withoutSuspects(servers []*server) []*server {
	if !slices.ContainsFunc(servers, isSuspect) || !anyPasses(servers) {
		return servers
	}
	trusted := slices.DeleteFunc(slices.Clone(servers), isSuspect)
	if len(trusted) == 0 { // a probe ended while we looked
		return servers
	}
	return trusted
}
