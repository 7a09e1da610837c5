package gateway

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/internal/rig"
)

func TestExplainShowsEachAskersOwnViewAfterAReload(t *testing.T) {
	g := newGateway(t, slog.New(slog.DiscardHandler))
	wait := runUntilReady(t, g)
	defer wait()
	defer g.Close()
	upstream := rig.StartUpstream(t, rig.Records(t, "web.east.fleet. 0 A 10.1.0.7", "web.corp. 0 A 10.1.0.7"))
	cfg := g.cfg
	cfg.Clusters = []Cluster{{
		Name: "east", Type: "dns", Zones: words("east.fleet corp"), Upstreams: words(upstream.Addr),
		Exports: []Export{{To: words("west.fleet"), Via: words("10.9.0.1")}},
	}}
	cfg.Translate = []Translation{{"east.fleet", "10.1.0.0/16", "10.2.0.0/16"}}
	rig.Must(t, g.Reload(func() (Config, error) { return cfg, nil }))

	admin := "http://" + g.Status().Admin
	for query, want := range map[string]string{
		"name=web.east.fleet":                "A 10.2.0.7",
		"name=web.east.fleet&as=west.fleet":  "A 10.9.0.1",
		"name=web.east.fleet&as=north.fleet": "NXDOMAIN",
		"name=web.east.fleet&as=anonymous":   "NXDOMAIN",
		"name=web.corp&as=west.fleet":        "REFUSED", // The zone is not announced.
	} {
		var e report.Explanation
		rig.Must(t, rig.GetJSON(admin+"/explain?"+query, &e))
		if got := e.Rcode + " " + strings.Join(e.Answer, ", "); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}

	response, err := http.Get(admin + "/metrics")
	rig.Must(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	if err != nil || !strings.Contains(string(metrics), "\nzoneferry_withheld_addresses_total 0\n") {
		t.Errorf("no count of withheld addresses (%v) in:\n%s", err, metrics)
	}
}
