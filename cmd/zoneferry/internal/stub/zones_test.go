package stub

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zoneferry/zoneferry/gateway"
	"github.com/zoneferry/zoneferry/internal/certs"
)

// notes collects what would go to stderr.
type notes []string

func (n *notes) add(text string) { *n = append(*n, text) }

// want checks for exactly one note with these words, or for none if they are empty.
func (n notes) want(t *testing.T, words string) {
	t.Helper()
	if words == "" && len(n) > 0 || words != "" && (len(n) != 1 || !strings.Contains(n[0], words)) {
		t.Errorf("the notes are %q, want %q", n, words)
	}
}

func wantZones(t *testing.T, cfg gateway.Config, want, note string) {
	t.Helper()
	var said notes
	zones, err := Zones(cfg, said.add)
	if got := strings.Join(zones, " "); err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	said.want(t, note)
}

func serving(zones ...string) gateway.Config {
	return gateway.Config{Clusters: []gateway.Cluster{{Zones: zones}}}
}

func TestCoveredZonesAreDroppedOnWholeLabels(t *testing.T) {
	cfg := serving("myconsul.", "dc1.consul.", "east.fleet.internal.", "consul.")
	cfg.Groups = []gateway.Group{{Zone: "fleet.internal."}}
	wantZones(t, cfg, "consul. fleet.internal. myconsul.", "")
}

func TestTheRootIsLeftOutAndCoversNothing(t *testing.T) {
	wantZones(t, serving(".", "consul."), "consul.", `left out the zone "."`)
	if zones, err := Zones(serving("."), new(notes).add); err == nil {
		t.Errorf("with only the root, got %q and no error", zones)
	}
}

func TestReverseRangesAreCoveredExactly(t *testing.T) {
	for ranges, want := range map[string]string{
		"10.0.0.0/8 10.1.0.0/17": "10.in-addr.arpa.",
		"10.4.0.0/14":            "4.10.in-addr.arpa. 5.10.in-addr.arpa. 6.10.in-addr.arpa. 7.10.in-addr.arpa.",
		"10.1.2.6/31":            "6.2.1.10.in-addr.arpa. 7.2.1.10.in-addr.arpa.",
		"0.0.0.0/0":              "in-addr.arpa.",
		"fc00::/7":               "c.f.ip6.arpa. d.f.ip6.arpa.",
		"fd12:2000::/19":         "2.2.1.d.f.ip6.arpa. 3.2.1.d.f.ip6.arpa.",
	} {
		cfg := serving("consul.")
		cfg.Clusters[0].Reverse = strings.Fields(ranges)
		wantZones(t, cfg, "consul. "+want, "")
	}
}

func TestPeersSuffixesAreStubbedUnlessOthersShareThem(t *testing.T) {
	for _, c := range []struct{ accept, want, note string }{
		{"fleet.internal.", "a.test. fleet.internal.", ""},
		{"consul.", "a.test. consul.", ""},
		{"test.", "test.", ""},
		{"b.a.test.", "a.test.", ""},
		{"example.com.", "a.test. example.com.", "all of example.com"},
		{".", "a.test.", `left out "."`},
		{"com.", "a.test.", `left out "com."`},
		{"za.", "a.test.", `left out "za."`},
		{"ck.", "a.test.", `left out "ck."`},
		{"co.uk.", "a.test.", `left out "co.uk."`},
		{"github.io.", "a.test.", `left out "github.io."`},
		{"local.", "a.test.", `left out "local."`},
		{"internal.", "a.test.", `left out "internal."`},
	} {
		t.Run(c.accept, func(t *testing.T) {
			cfg := serving("a.test.")
			cfg.Federation = gateway.Federation{Accept: []string{c.accept}, CertFile: "unread.crt"}
			wantZones(t, cfg, c.want, c.note)
		})
	}
}

func TestWithoutAcceptTheCertificateAloneGivesTheSuffixes(t *testing.T) {
	ca, err := certs.OpenCA(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	pair, err := ca.Issue([]string{"east.fleet.internal", "east2.fleet.internal", "east"}, time.Now().Add(time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(pair.Key); err != nil {
		t.Fatal(err)
	}
	cfg := serving("east.fleet.internal.")
	cfg.Federation.CertFile = pair.Cert
	wantZones(t, cfg, "fleet.internal.", `left out "."`)

	cfg.Federation.CertFile = ca.Key
	wantZones(t, cfg, "east.fleet.internal.", "no PEM certificate")
	cfg.Federation.CertFile = filepath.Join(t.TempDir(), "a\x1b[2J\n.crt")
	wantZones(t, cfg, "east.fleet.internal.", `a\x1b[2J\n.crt": no such file`)
}
