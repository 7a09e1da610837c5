package resolver

import (
	"net/netip"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/rig"
)

func TestAConfigWithOnlyAClusterGivesWholeAnswers(t *testing.T) {
	addr := startSample(t, rig.Instances("web", 300)).Addr()
	r := New(Config{Clusters: []Cluster{{Consul: true, Zones: []string{"East.Test"}, Domain: "consul", Upstreams: []string{addr}}}}, nil)
	t.Cleanup(r.Close)
	if m := ask(t, r, web, dns.TypeA); len(m.Answer) != 300 {
		t.Errorf("%d answers, want 300", len(m.Answer))
	}
	if r.Allows(netip.MustParseAddr("203.0.113.1")) {
		t.Error("a stranger may ask")
	}
}

func TestAReloadChangesTheNameserversAtOnce(t *testing.T) {
	cfg := defaults(consulAt(startSample(t, nil).Addr(), "east.test."))
	cfg.Hold = time.Hour
	r := start(t, cfg)
	expect(t, ask(t, r, "ns.east.test.", dns.TypeA), dns.RcodeSuccess)
	cfg.Nameservers = []netip.Addr{netip.MustParseAddr("10.0.1.53")}
	r.Apply(cfg)
	expect(t, ask(t, r, "ns.east.test.", dns.TypeA), dns.RcodeSuccess, "ns.east.test. A 10.0.1.53")
	expect(t, askAsPeer(t, r, "ns.east.test.", dns.TypeA, "east.test."), dns.RcodeSuccess)
}
