package gateway

import (
	"net/netip"
	"slices"

	"github.com/zoneferry/zoneferry/gateway/internal/listen"
	"github.com/zoneferry/zoneferry/resolver"
)

// resolverConfig translates the configuration in force.
func (g *Gateway) resolverConfig() resolver.Config {
	cfg := g.cfg
	out := resolver.Config{
		Allow:          prefixes(cfg.Allow),
		CacheBytes:     cfg.Cache.MaxBytes,
		Hold:           cfg.Cache.Hold,
		Lease:          cfg.Cache.Lease,
		Stale:          cfg.Cache.Stale,
		MinTTL:         cfg.Cache.MinTTL,
		UDPSize:        cfg.UDP.MaxSize,
		Trim:           cfg.UDP.Overflow == "trim",
		MaxPending:     cfg.Limits.PendingQueries,
		AliasResolvers: cfg.AliasResolvers,
		Nameservers:    nameservers(cfg.Nameservers, g.dns.Addrs()),
	}
	if cfg.Log.Queries {
		out.QueryLog = g.queryLog.Logger
	}
	for _, c := range cfg.Clusters {
		cluster := resolver.Cluster{
			Name:       c.Name,
			Consul:     c.Type == "consul",
			Zones:      c.Zones,
			Domain:     c.Domain,
			Upstreams:  c.Upstreams,
			Transport:  c.Transport,
			Policy:     c.Policy,
			ShortNames: c.ShortNames,
			APIAddress: c.Consul.Address,
			Reverse:    prefixes(c.Reverse),
		}
		if w, ok := g.watchers[c.Name]; ok {
			cluster.Changes = w.Consul
			cluster.Discovered = w.Upstreams()
		}
		out.Clusters = append(out.Clusters, cluster)
	}
	for _, group := range cfg.Groups {
		out.Groups = append(out.Groups, resolver.Group{Zone: group.Zone, Merge: group.Mode == "merge", Members: group.Members})
	}
	return out
}

func listenOptions(cfg Config) listen.Options {
	return listen.Options{ProxyFrom: prefixes(cfg.ProxyProtocol.From), MaxConnections: cfg.Limits.TCPConnections}
}

// prefixes parses ranges that [Config.Normalize] has written.
func prefixes(ranges []string) []netip.Prefix {
	out := make([]netip.Prefix, len(ranges))
	for i, text := range ranges {
		out[i] = netip.MustParsePrefix(text)
	}
	return out
}

// nameservers returns the addresses of ns.<zone>: the configured ones, or else
// those of the listeners that are not wildcards.
func nameservers(configured, listeners []string) []netip.Addr {
	var out []netip.Addr
	for _, text := range configured {
		out = append(out, netip.MustParseAddr(text))
	}
	if len(out) > 0 {
		return out
	}
	for _, text := range listeners {
		listener, err := netip.ParseAddrPort(text)
		if err != nil {
			continue // The host is empty, which is a wildcard.
		}
		ip := listener.Addr().WithZone("").Unmap()
		if !ip.IsUnspecified() && !slices.Contains(out, ip) {
			out = append(out, ip)
		}
	}
	return out
}
