package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/rig"
	"github.com/zoneferry/zoneferry/internal/sample"
)

const defaultAddr = "127.0.0.1:8053"

func TestDemoAnswersWithNothingElseRunning(t *testing.T) {
	t.Parallel()
	rig.Isolated(t, func(t *testing.T) {
		demo := rig.Start(t, rig.Binary(t), "demo")
		demo.Await(rig.Resolves(defaultAddr, "web.service.consul.local"))
		wantWebAt(t, defaultAddr)
		demo.Await(func() error {
			if !strings.Contains(demo.Log(), "dig ") {
				return fmt.Errorf("no dig line to try in %q", demo.Log())
			}
			return nil
		})
		if status := demo.Stop(); status != 0 {
			t.Errorf("exit status %d after Ctrl-C, want 0", status)
		}
	})
}

func TestServeWithNoArgumentsFrontsTheLocalAgent(t *testing.T) {
	t.Parallel()
	rig.Isolated(t, func(t *testing.T) {
		consul := rig.LaunchConsul(t, "ports{dns=8600}")
		consul.Await(rig.Resolves("127.0.0.1:8600", "consul.service.consul"))
		consul.Register(sample.East()...)

		serve := rig.Start(t, rig.Binary(t), "serve")
		serve.Await(rig.Resolves(defaultAddr, "consul.service.consul"))
		for _, name := range []string{"web.service.consul", "web.service.consul.local"} {
			wantAnswer(t, rig.Ask(t, rig.UDP, defaultAddr, name, dns.TypeA), web...)
		}
	})
}

func TestServeTakesOneClusterFromFlags(t *testing.T) {
	t.Parallel()
	consul := rig.LaunchConsul(t, `domain="inner"`)
	consul.Await(rig.Resolves(consul.DNS, "consul.service.inner"))
	consul.Register(sample.East()...)

	addr := rig.Addr(t)
	serve := rig.Start(t, rig.Binary(t), "serve", "--listen", addr, "--admin", rig.Addr(t),
		"--zone", "consul.local", "--domain", "inner", "--upstream", consul.DNS)
	serve.Await(rig.Resolves(addr, "consul.service.consul.local"))
	wantWebAt(t, addr)
}
