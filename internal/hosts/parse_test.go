package hosts

import (
	"strings"
	"testing"
	"unicode"
)

func TestEveryFormOfAddressHasOneSpelling(t *testing.T) {
	for typed, want := range map[string]string{
		"10.0.0.5":          "10.0.0.5:53",
		"[10.0.0.5]":        "10.0.0.5:53",
		"::ffff:10.0.0.5":   "10.0.0.5:53",
		"FD00::5":           "[fd00::5]:53",
		"[fd00::5]":         "[fd00::5]:53",
		"[fe80::5%eth0]:54": "[fe80::5%eth0]:54",
		"NLB.example":       "nlb.example:53",
		"nlb.example.:54":   "nlb.example.:54",
	} {
		if host, port, err := Parse(typed, 53); err != nil || Join(host, port) != want {
			t.Errorf("%q: got %q, %d, %v; want %s", typed, host, port, err, want)
		}
	}
}

func TestWhatIsNoAddressIsRefusedWithARemedy(t *testing.T) {
	for _, typed := range []string{
		"", ".", ".a", "53", ":53", "10.0.1", "10.0.0.256", "10.0.0.1:", "10.0.0.1:0", "10.0.0.1:65536", "[]", "[fd00::1",
		"0.0.0.0", "::", "::ffff:0.0.0.0", "::ffff:10.0.0.1%x", "fe80::5%eth0:53", "udp://10.0.0.1", "a b", "a\x1b[2J",
	} {
		if _, _, err := Parse(typed, 53); err == nil || !strings.Contains(err.Error(), "; ") || strings.ContainsFunc(err.Error(), unicode.IsControl) {
			t.Errorf("%q: got %q", typed, err)
		}
	}
}
