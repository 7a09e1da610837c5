package consuldns

import (
	"testing"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
)

func TestOnlyNamesWithDescendantsAreSparedNXDOMAIN(t *testing.T) {
	for prefix, want := range map[string]bool{
		"service.": true, "node.dc1.": true, "_tcp.service.": true, "_v1.service.dc1.": true, "dc1.": true, "_tcp.dc1.": true,
		"_web._tcp.": true, "east.peer.": true, "service.east.peer.": true,
		"web.service.": false, "node.node.": false, "_web._tcp.service.": false, "a.b.": false, "web.service.east.peer.": false,
	} {
		if got := HasDescendants(dnsname.ParseForm(prefix), dns.TypeA); got != want {
			t.Errorf("%s: %v, want %v", prefix, got, want)
		}
	}
}
