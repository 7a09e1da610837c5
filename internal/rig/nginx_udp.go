package rig

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// RemoveTCP reloads nginx with its UDP listener only, like an NLB that was not
// given TCP_UDP. It lasts until the next SetTargets.
func (b *Balancer) RemoveTCP() {
	b.t.Helper()
	config, err := os.ReadFile(b.configPath)
	if err == nil {
		listener := fmt.Sprintf("server { listen %s; proxy_pass targets; }", b.Addr)
		err = os.WriteFile(b.configPath, []byte(strings.Replace(string(config), listener, "", 1)), 0o644)
	}
	if err != nil {
		b.t.Fatal(err)
	}
	b.Signal(syscall.SIGHUP)
	b.Await(func() error {
		if accepts(b.Addr)() == nil {
			return errors.New("nginx still accepts TCP")
		}
		return nil
	})
}
