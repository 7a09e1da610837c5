package dnsname

import (
	"net/netip"
	"slices"
	"testing"
)

func TestReverseRangesBecomeZones(t *testing.T) {
	for prefix, want := range map[string][]string{
		"10.0.0.0/8":     {"10.in-addr.arpa."},
		"10.1.2.0/23":    {"2.1.10.in-addr.arpa.", "3.1.10.in-addr.arpa."},
		"10.1.2.6/31":    {"6.2.1.10.in-addr.arpa.", "7.2.1.10.in-addr.arpa."},
		"0.0.0.0/0":      {"in-addr.arpa."},
		"fc00::/7":       {"c.f.ip6.arpa.", "d.f.ip6.arpa."},
		"fd00:2000::/19": {"2.0.0.d.f.ip6.arpa.", "3.0.0.d.f.ip6.arpa."},
	} {
		if got := ReverseZones(netip.MustParsePrefix(prefix)); !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", prefix, got, want)
		}
	}
}
