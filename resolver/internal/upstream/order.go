package upstream

import (
	"cmp"
	"slices"
	"time"
)

// rttBand is the difference that makes one server faster than another. Within
// it the configured order holds, so that noise does not move traffic about.
const rttBand = 2 * time.Millisecond

// order lists the paths in the order in which to try them. Paths that are down
// come last instead of not at all, since the probe's news may be old. The list
// must not be changed.
func (p *Pool) order(servers []*server) []*path {
	type ranked struct {
		path        *path
		class, rank int
	}
	if len(servers) == 1 && !servers[0].paths[0].down.Load() {
		return servers[0].paths
	}
	if slices.ContainsFunc(servers, isDenied) && anyPasses(servers) {
		// A copy, since a probe may change its mind while we look.
		if allowed := slices.DeleteFunc(slices.Clone(servers), isDenied); len(allowed) > 0 {
			servers = allowed
		}
	}
	first := 0
	if p.cfg.Policy == "round_robin" {
		first = int(p.turn.Add(1) % uint32(len(servers)))
	}
	list := make([]ranked, 0, 8)
	for transport := range servers[0].paths {
		start := len(list)
		for i := range servers {
			s := servers[(first+i)%len(servers)]
			r := ranked{path: s.paths[transport]}
			if r.path.down.Load() {
				r.class = 2
			} else if r.path.doubted.Load() {
				r.class = 1
			}
			if p.cfg.Policy == "fastest" {
				r.rank = int(time.Duration(r.path.rtt.Load()) / rttBand)
			}
			list = append(list, r)
		}
		same := list[start:]
		slices.SortStableFunc(same, func(a, b ranked) int { return cmp.Or(a.class-b.class, a.rank-b.rank) })
		// The second transport is the third thing tried, however many servers
		// there are: a firewall that blocks one blocks it to all of them.
		for i := range same {
			same[i].class, same[i].rank = same[i].class/2, 2*i+3*transport
		}
	}
	slices.SortFunc(list, func(a, b ranked) int { return cmp.Or(a.class-b.class, a.rank-b.rank) })
	paths := make([]*path, len(list))
	for i, r := range list {
		paths[i] = r.path
	}
	return paths
}

func isDenied(s *server) bool { return s.denied.Load() }
