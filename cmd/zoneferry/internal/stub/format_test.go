package stub

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func render(t *testing.T, name, zone string, said *notes, servers ...string) error {
	t.Helper()
	format, err := ParseFormat(name)
	if err != nil {
		t.Fatal(err)
	}
	s := Stub{Zones: []string{zone}}
	for _, server := range servers {
		s.Servers = append(s.Servers, netip.MustParseAddrPort(server))
	}
	_, err = format.Render(s, said.add)
	return err
}

func TestOnlyFormatsThatCannotExpressAStubRefuseIt(t *testing.T) {
	var many []string
	for i := range 16 {
		many = append(many, fmt.Sprintf("10.0.0.%d:53", i+1))
	}
	for _, c := range []struct {
		zone            string
		servers         []string
		refusers, words string
	}{
		{"consul.", many[:15], "", ""},
		{"consul.", many, "coredns coredns-custom nodelocal openshift", "at most 15"},
		{"consul.", []string{"[fd00::1]:8053"}, "kube-dns", "port with an IPv6 address"},
		{"my_dc.consul.", many[:1], "kube-dns openshift", "rename my_dc.consul"},
		{"a-.consul.", many[:1], "kube-dns openshift", "rename a-.consul"},
		{"-a.consul.", many[:1], "kube-dns openshift", "rename -a.consul"},
		{"in-addr.arpa.", many[:1], "nodelocal", "already has a block"},
	} {
		for _, name := range Names() {
			err := render(t, name, c.zone, new(notes), c.servers...)
			if refuses := slices.Contains(strings.Fields(c.refusers), name); refuses != (err != nil) || refuses && !strings.Contains(err.Error(), c.words) {
				t.Errorf("%s, for %s to %v: got %v", name, c.zone, c.servers, err)
			}
		}
	}
}

func TestNotesWarnOfStubsThatLoadButMayNotWork(t *testing.T) {
	for _, c := range []struct{ format, zone, server, note string }{
		{"coredns", "consul.local.", "10.0.0.1:53", ""},
		{"coredns", "consul.", "10.0.0.1:53", "defined twice"},
		{"coredns-custom", "consul.", "10.0.0.1:53", "defined twice"},
		{"nodelocal", "consul.", "10.0.0.1:53", "defined twice"},
		{"unbound", "consul.", "10.0.0.1:53", ""},
		{"coredns", "local.", "10.0.0.1:53", "overlaps cluster.local"},
		{"nodelocal", "svc.cluster.local.", "10.0.0.1:53", "overlaps cluster.local"},
		{"kube-dns", "consul.", "127.0.0.1:8053", "loopback"},
		{"dnsmasq", "cluster.local.", "127.0.0.1:8053", ""},
		{"bind", "consul.", "10.0.0.1:53", "validate-except"},
	} {
		var said notes
		if err := render(t, c.format, c.zone, &said, c.server); err != nil {
			t.Error(err)
		}
		said.want(t, c.note)
	}
}
