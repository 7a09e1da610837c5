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
	var fixed []string
	pin(&fixed, "listen", &cfg.Listen, g.cfg.Listen)
	pin(&fixed, "admin", &cfg.Admin, g.cfg.Admin)
	pin(&fixed, "log.format", &cfg.Log.Format, g.cfg.Log.Format)
	if next, running := &cfg.Federation, g.cfg.Federation; next.on() != running.on() {
		pin(&fixed, "federation", next, running)
	} else {
		pin(&fixed, "federation.listen", &next.Listen, running.Listen)
		pin(&fixed, "federation.advertise", &next.Advertise, running.Advertise)
		pin(&fixed, "federation.ca_file", &next.CAFile, running.CAFile)
		pin(&fixed, "federation.cert_file", &next.CertFile, running.CertFile)
		pin(&fixed, "federation.key_file", &next.KeyFile, running.KeyFile)
	}
	// The rest was checked against listeners that we do not have: an upstream
	// might now be one of those that we do.
	cfg, err := cfg.Normalize()
	if err != nil {
		return err
	}
	g.cfg, g.reloads.NeedsRestart = cfg, fixed
	retired := g.updateWatchers()
	g.resolver.Apply(g.resolverConfig())
	closeWatchers(retired)
	if g.federation != nil {
		g.federation.Update(federationSettings(cfg))
	}
	g.dns.SetOptions(listenOptions(cfg))
	return nil
}

// pin keeps a setting at its running value, and notes the key if that differs.
func pin[T any](keys *[]string, key string, next *T, running T) {
	if !reflect.DeepEqual(*next, running) {
		*keys, *next = append(*keys, key), running
	}
}
