package stub

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"unicode"
)

func lookUpTable(_ context.Context, _, host string) (ips []netip.Addr, _ error) {
	found, ok := map[string]string{
		"nlb.example":     "fd00::1 10.0.2.53 ::ffff:10.0.1.53 10.0.2.53 fe80::1%eth0",
		"nlb.example.":    "10.0.3.53",
		"blocked.example": "0.0.0.0 ::",
	}[host]
	if !ok {
		return nil, errors.New("no such host")
	}
	for text := range strings.FieldsSeq(found) {
		ips = append(ips, netip.MustParseAddr(text))
	}
	return ips, nil
}

func resolve(t *testing.T, list string) ([]netip.AddrPort, error) {
	t.Helper()
	targets, err := ParseTargets([]string{list})
	if err != nil {
		t.Fatal(err)
	}
	return Resolve(t.Context(), lookUpTable, targets, new(notes).add)
}

func TestAddressesKeepTheirOrderAndHostsGiveAllOfTheirs(t *testing.T) {
	for list, want := range map[string]string{
		"10.0.0.2, 10.0.0.1:8053,":         "[10.0.0.2:53 10.0.0.1:8053]",
		"10.0.0.1,[::ffff:10.0.0.1]:53":    "[10.0.0.1:53]",
		"FD00::53,[fd00::1],[fd00::1]:853": "[[fd00::53]:53 [fd00::1]:53 [fd00::1]:853]",
		"NLB.example:54":                   "[10.0.1.53:54 10.0.2.53:54 [fd00::1]:54]",
		"nlb.example.":                     "[10.0.3.53:53]",
	} {
		if got, err := resolve(t, list); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q: got %v, %v; want %s", list, got, err, want)
		}
	}
}

func TestOneHostWithNoAddressFailsTheWholeStub(t *testing.T) {
	for _, host := range []string{"absent.example", "blocked.example"} {
		if got, err := resolve(t, "10.0.0.1,"+host); err == nil || !strings.Contains(err.Error(), host) {
			t.Errorf("%s: got %v, %v", host, got, err)
		}
	}
}

func TestBadAddressesAreRefusedInPrintableText(t *testing.T) {
	for _, text := range []string{
		"", ",", ".", ".a", "53", ":53", "10.0.0.256", "10.0.0.1:", "10.0.0.1:0", "10.0.0.1:65536", "10.0.0.0/8",
		"0.0.0.0", "::", "::ffff:0.0.0.0", "224.0.0.251", "fe80::1", "[fd00::1", "dns://10.0.0.1", "/etc/resolv.conf",
		"10.0.0.1 10.0.0.2", "a :53", "10.0.0.1\n}\n. {", "fd00::1%x\nimport y", "::ffff:10.0.0.1%x", `a";`, "{$HOME}", "a\x1b[2J",
	} {
		if got, err := ParseTargets([]string{text}); err == nil || strings.ContainsFunc(err.Error(), unicode.IsControl) {
			t.Errorf("%q: got %v, %q", text, got, err)
		}
	}
}
