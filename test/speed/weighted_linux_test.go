package speed

import (
	"fmt"
	"testing"
)

// Both members stand in front of one Consul, and the group's zone is as long as
// theirs, so a weighted reply has the size of a plain one.
const weightedConfig = `
clusters:
- {name: east, zones: [east.fleet.internal], upstreams: %[1]q}
- {name: west, zones: [west.fleet.internal], upstreams: %[1]q}
groups:
- zone: both.fleet.internal
  mode: weighted
  members: [east.fleet.internal, west.fleet.internal]
  weights: [{member: east.fleet.internal, weight: 90}, {member: west.fleet.internal, weight: 10}]
`

// BenchmarkWeighted compares a hit in a weighted group with one in a cluster's zone.
func BenchmarkWeighted(b *testing.B) {
	const plain = "a plain hit"
	l := startLab(b).withConsul(b, true)
	weighted := l.zoneferry(b, "a weighted hit", "both.fleet.internal.", fmt.Sprintf(weightedConfig, l.consul.DNS))
	entries := []*entry{
		warmed(b, weighted, udpHits, services),
		warmed(b, l.zoneferry(b, plain, renamed, l.cluster(renamed)), udpHits, services),
	}
	costs(b, "UDP hits, 1,000 names, 64 sockets x 2", entries, target{plain: leastOfPlain})
}
