package rig

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// Gateway is a running "zoneferry serve".
type Gateway struct {
	*Process
	// Addr is where it answers DNS. It is empty if the test set "listen".
	Addr string
	// Admin is the host:port of the admin routes.
	Admin string
	// ConfigPath is the file that it runs from.
	ConfigPath string
}

// Serve runs the binary with a YAML configuration, and waits until it is ready.
// It adds the key "admin", and "listen" unless config has it, with free ports.
func Serve(t testing.TB, config string) *Gateway {
	t.Helper()
	g := &Gateway{Admin: Addr(t)}
	config += fmt.Sprintf("\nadmin: %q\n", g.Admin)
	if !strings.Contains("\n"+config, "\nlisten:") {
		g.Addr = Addr(t)
		config += fmt.Sprintf("listen: [%q]\n", g.Addr)
	}
	g.ConfigPath = File(t, "zoneferry.yaml", config)
	g.Process = Start(t, Binary(t), "serve", "--config", g.ConfigPath)
	t.Cleanup(func() {
		if g.Stop(); strings.Contains(g.Log(), "WARNING: DATA RACE") {
			t.Error("zoneferry has a data race")
		}
	})
	g.Await(g.Ready)
	return g
}

// Ready returns nil if /readyz says that the gateway is ready.
func (g *Gateway) Ready() error {
	return request(http.MethodGet, "http://"+g.Admin+"/readyz", http.Header{}, nil)
}
