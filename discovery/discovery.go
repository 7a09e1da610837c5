// Package discovery is where routes and changes come from: Consul's HTTP API,
// and other gateways. It answers no DNS query itself, and never imports
// resolver or gateway.
package discovery

import (
	"log/slog"

	"github.com/zoneferry/zoneferry/discovery/internal/consul"
)

// ConsulConfig says how to reach one cluster's API.
type ConsulConfig = consul.Config

// Consul follows one cluster's API.
type Consul = consul.Watcher

// WatchConsul starts following an API, which need not be reachable yet.
func WatchConsul(cfg ConsulConfig, log *slog.Logger) *Consul { return consul.Start(cfg, log) }
