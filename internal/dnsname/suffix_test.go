package dnsname

import "testing"

func TestCutWorksOnWholeLabels(t *testing.T) {
	for _, c := range []struct {
		name, zone, prefix string
		ok                 bool
	}{
		{"web.service.CONSUL.", "consul.", "web.service.", true},
		{"consul.", "consul.", "", true},
		{"myconsul.", "consul.", "", false},
		{`a\.consul.`, "consul.", "", false},
		{`a\\.consul.`, "consul.", `a\\.`, true},
		{`a\\\.consul.`, "consul.", "", false},
		{"local.", "consul.local.", "", false},
		{"a.b.", ".", "a.b.", true},
		{".", ".", "", true},
	} {
		prefix, ok := Cut(c.name, c.zone)
		if prefix != c.prefix || ok != c.ok {
			t.Errorf("Cut(%q, %q) = %q, %v; want %q, %v", c.name, c.zone, prefix, ok, c.prefix, c.ok)
		}
	}
}
