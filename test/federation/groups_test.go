package federation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/internal/sample"
)

func TestLeaseAndItsInvalidationCrossTheLink(t *testing.T) {
	t.Parallel()
	_, east, west, north := threeClusters(t)
	east.settings, west.settings, north.settings = onlyLeases, keepsLong, keepsLong
	holders := link(east, west, north)[1:]
	second := sample.Instance{Service: "web", Node: "n2", NodeAddress: "10.1.0.2", Port: 80}
	for _, step := range []struct {
		before, after string
		change        func()
	}{
		{"10.1.0.1", "10.1.0.1 10.1.0.2", func() { east.consul.Register(second) }},
		{"10.1.0.1 10.1.0.2", "10.1.0.2", func() { east.consul.SetCheck(east.web, "critical") }},
	} {
		for _, r := range holders {
			r.awaitLease(east.webName(), step.before)
		}
		step.change()
		for _, r := range holders {
			r.await(east.webName(), step.after)
		}
	}
}

func TestGroupNameMovesToAnotherClusterAndBack(t *testing.T) {
	t.Parallel()
	_, east, west, north := threeClusters(t)
	east.settings, west.settings, north.settings = onlyLeases, onlyLeases, onlyLeases
	// Whether west or north comes next would depend on round trips.
	north.consul.SetCheck(north.web, "critical")
	e, name := link(east, west)[0], "web.service."+failoverZone
	north.serve(east.advertise)
	e.await(north.groupName(), north.ip)
	e.awaitLease(name, east.ip)

	east.consul.SetCheck(east.web, "critical")
	e.awaitLease(name, west.ip)
	north.consul.SetCheck(north.web, "passing")
	west.consul.SetCheck(west.web, "critical")
	e.awaitLease(name, north.ip)
	east.consul.SetCheck(east.web, "passing")
	e.await(name, east.ip)
}

// musl asks for A and AAAA at once, and drops the A answer on an NXDOMAIN.
func TestIPv4OnlyServiceOfOneMemberIsNodataForAAAA(t *testing.T) {
	t.Parallel()
	_, east, west, north := threeClusters(t)
	for _, r := range link(east, west, north) {
		for _, zone := range []string{failoverZone, mergeZone, north.zone} {
			name := "north.service." + zone
			// A stalled member may rightly cause a SERVFAIL or a mark, but no denial.
			r.Await(func() error {
				six, four := outcome(r.Addr, name, dns.TypeAAAA), outcome(r.Addr, name, dns.TypeA)
				if six == nxdomain || four == nxdomain {
					t.Fatalf("%s at %s: AAAA is %s, and A is %s", name, r.name, six, four)
				}
				if six != nodata || four != north.ip {
					return fmt.Errorf("%s at %s: AAAA is %s, and A is %s", name, r.name, six, four)
				}
				return nil
			})
		}
	}
}

func TestMergeGivesTheUnionAndMarksAMissingMember(t *testing.T) {
	t.Parallel()
	_, east, west, north := threeClusters(t)
	east.settings = "cache: {stale: 0s}"
	replicas := link(east, west, north)
	e, name := replicas[0], "web.service."+mergeZone
	for _, r := range replicas {
		r.await(name, "10.1.0.1 10.2.0.1 10.3.0.1")
	}

	// Each cluster has a node n1.
	var targets []string
	for _, c := range []*cluster{east, north, west} {
		target := "n1.node.dc1." + c.zone + "."
		e.await(target, c.ip)
		targets = append(targets, target)
	}
	e.Await(gives(e.Addr, name, dns.TypeSRV, strings.Join(targets, " ")))

	west.consul.SetCheck(west.web, "critical")
	e.await(name, "10.1.0.1 10.3.0.1")
	replicas[2].Stop()
	e.awaitPeer(north.advertise, is(report.Down))
	e.await(name, "partial 10.1.0.1")
}
