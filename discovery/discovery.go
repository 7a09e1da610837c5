// Package discovery is where routes and changes come from: Consul's HTTP API,
// and other gateways. It answers no DNS query itself, and never imports
// resolver or gateway.
//
// This package keeps the names that it exports, and gains no more. To run
// zoneferry inside another program, embed package gateway.
package discovery

import (
	"log/slog"

	"github.com/zoneferry/zoneferry/discovery/internal/consul"
	"github.com/zoneferry/zoneferry/discovery/internal/peer"
)

// ConsulConfig says how to reach one cluster's API.
type ConsulConfig = consul.Config

// Consul follows one cluster's API.
type Consul = consul.Watcher

// WatchConsul starts following an API, which need not be reachable yet.
func WatchConsul(cfg ConsulConfig, log *slog.Logger) *Consul { return consul.Start(cfg, log) }

// FederationConfig is the part of a federation that is fixed while it runs.
type FederationConfig = peer.Config

// FederationSettings is the part that a reload can change.
type FederationSettings = peer.Settings

// Federation is one replica's links to other gateways.
type Federation = peer.Federation

// NewFederation reads the certificates, and waits to be started.
func NewFederation(cfg FederationConfig, log *slog.Logger) (*Federation, error) {
	return peer.New(cfg, log)
}
