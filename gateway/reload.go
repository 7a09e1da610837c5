package gateway

import (
	"errors"
	"reflect"
)

// Reload applies the configuration that load returns, and loses no query. If
// load fails or the configuration is bad, nothing changes. Either way the
// outcome is logged and shows in the status, as do settings that were left
// alone because they need a restart.
func (g *Gateway) Reload(load func() (Config, error)) error {
	cfg, err := load()
	if err == nil {
		cfg, err = cfg.Normalize()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return errors.New("the gateway has stopped")
	}
	if err == nil {
		err = g.apply(cfg)
	}
	if err != nil {
		g.reloads.Failed++
		g.reloads.Error = err.Error()
		g.log.Error("reload refused; the running configuration stays", "error", err)
		return err
	}
	g.reloads.Applied++
	g.reloads.Error = ""
	g.log.Info("reloaded")
	if len(g.reloads.NeedsRestart) > 0 {
		g.log.Warn("some changed settings need a restart, and keep their old values", "keys", g.reloads.NeedsRestart)
	}
	return nil
}

func (g *Gateway) apply(cfg Config) error {
	var needsRestart []string
	keepRunning(&needsRestart, "listen", &cfg.Listen, g.cfg.Listen)
	keepRunning(&needsRestart, "admin", &cfg.Admin, g.cfg.Admin)
	keepRunning(&needsRestart, "log.format", &cfg.Log.Format, g.cfg.Log.Format)
	next := &cfg.Federation
	running := g.cfg.Federation
	if next.on() != running.on() {
		keepRunning(&needsRestart, "federation", next, running)
	} else {
		keepRunning(&needsRestart, "federation.listen", &next.Listen, running.Listen)
		keepRunning(&needsRestart, "federation.advertise", &next.Advertise, running.Advertise)
		keepRunning(&needsRestart, "federation.ca_file", &next.CAFile, running.CAFile)
		keepRunning(&needsRestart, "federation.cert_file", &next.CertFile, running.CertFile)
		keepRunning(&needsRestart, "federation.key_file", &next.KeyFile, running.KeyFile)
	}
	// The configuration was checked against its own listeners, but we keep the
	// running ones. Check again, in case an upstream is one of those.
	cfg, err := cfg.Normalize()
	if err != nil {
		return err
	}
	g.cfg = cfg
	g.reloads.NeedsRestart = needsRestart
	retired := g.updateWatchers()
	g.resolver.Apply(g.resolverConfig())
	closeWatchers(retired)
	if g.federation != nil {
		g.federation.Update(federationSettings(cfg))
	}
	g.dns.SetOptions(listenOptions(cfg))
	return nil
}

// keepRunning keeps a setting at its running value, and notes the key if that differs.
func keepRunning[T any](keys *[]string, key string, next *T, running T) {
	if !reflect.DeepEqual(*next, running) {
		*keys = append(*keys, key)
		*next = running
	}
}
