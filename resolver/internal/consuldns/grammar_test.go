package consuldns

import (
	"testing"

	"github.com/miekg/dns"
)

func TestOnlyNamesThatExistAreSparedNXDOMAIN(t *testing.T) {
	const always, never = "always", "never"
	for prefix, want := range map[string]string{
		"service.": always, "_tcp.service.": always, "_web._tcp.": always, "_tcp.": always,
		"peer.": always, "east.peer.": always, "service.east.peer.": always, "port.dc1.dc.": always,
		"dc1.": "dc1", "wiki.": "wiki", "node.dc1.": "dc1", "_v1.service.dc1.": "dc1", "_tcp.dc1.": "dc1", "service.corp.": "corp",
		"web.service.": never, "node.node.": never, "_web._tcp.service.": never, "a.b.": never, "web.service.east.peer.": never,
		"service.example.com.": never, "_kerberos.example.com.": never,
	} {
		exists, got := ExistsThoughDenied(prefix, dns.TypeA)
		if !exists {
			got = never
		} else if got == "" {
			got = always
		}
		if got != want {
			t.Errorf("%s exists: %s, want %s", prefix, got, want)
		}
	}
}

func TestConsulsOwnTargetsAreKnownUnderAnyDomain(t *testing.T) {
	for _, domain := range []string{"consul.", "dc1.consul.", "service.dc1.consul.", "alt.example."} {
		for name, want := range map[string]bool{
			"n1.node.dc1.consul.": true, "N1.Node.dc2.consul.": true, "0a000001.addr.consul.": true, "n1.node.east.peer.consul.": true,
			"n5.node.consul.": false, "web.service.dc1.consul.": false, "db.node.corp.test.": false,
		} {
			if got := IsMadeTarget(name, domain); got != want {
				t.Errorf("%s under the domain %s: %t, want %t", name, domain, got, want)
			}
		}
	}
}
