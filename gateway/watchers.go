package gateway

import (
	"reflect"

	"github.com/zoneferry/zoneferry/discovery"
)

// watcher follows the API of a cluster with exactly these settings.
type watcher struct {
	*discovery.Consul
	settings Cluster
}

// updateWatchers gives each cluster that has an API a watcher, and returns the
// ones that are no longer needed. A changed cluster gets a new one, as it gets
// a new cache.
func (g *Gateway) updateWatchers() (retired map[string]watcher) {
	retired = g.watchers
	g.watchers = map[string]watcher{}
	for _, c := range g.cfg.Clusters {
		api := c.Consul
		if api.Address == "" {
			continue
		}
		if w, ok := retired[c.Name]; ok && reflect.DeepEqual(w.settings, c) {
			g.watchers[c.Name] = w
			delete(retired, c.Name)
			continue
		}
		consul := discovery.WatchConsul(discovery.ConsulConfig{
			Address:         api.Address,
			TokenFile:       api.TokenFile,
			FromEnvironment: api.FromEnvironment,
			CAFile:          api.CAFile,
			CertFile:        api.CertFile,
			KeyFile:         api.KeyFile,
			ServerName:      api.ServerName,
			Domain:          c.Domain,
			MaxWatches:      *api.MaxWatches,
			WatchCatalog:    *api.WatchCatalog && *api.MaxWatches > 0,
			Partition:       api.Partition,
			Namespace:       api.Namespace,
			Upstreams:       c.Upstreams,
			DNSService:      api.DNSService,
			DNSPort:         api.DNSPort,
		}, g.log.With("cluster", c.Name))
		g.watchers[c.Name] = watcher{Consul: consul, settings: c}
	}
	return retired
}

func closeWatchers(watchers map[string]watcher) {
	for _, w := range watchers {
		w.Close()
	}
}
