package resolver

import (
	"log/slog"
	"net/netip"
	"reflect"
	"time"

	"github.com/zoneferry/zoneferry/internal/lease"
)

// Config is the whole of a resolver's policy. It is taken as already checked:
// zones and domains are in lower case with a final dot, and defaults are
// filled in. The gateway package does that for what people write.
type Config struct {
	Clusters []Cluster
	Groups   []Group
	Allow    []netip.Prefix // who may ask

	// AliasResolvers resolve alias targets that are in no zone. Each is a
	// host:port, or the path of a resolv.conf.
	AliasResolvers []string
	// Nameservers are the addresses of ns.<zone>.
	Nameservers []netip.Addr

	CacheBytes int64
	Hold       time.Duration // the least time that an answer is kept
	Lease      time.Duration // the least time that it is kept while a change would be heard of
	Stale      time.Duration // how long past its end it may stand in for a failed refresh
	MinTTL     time.Duration

	UDPSize    int  // the largest datagram sent
	Trim       bool // leave TC off datagrams that were cut to fit
	MaxPending int  // queries that may wait for an answer at once

	QueryLog *slog.Logger // if not nil, gets a line for each reply; it must not block
}

// Group is one zone over several others, local or learned.
type Group struct {
	Zone    string
	Merge   bool     // the union, instead of the first member that has the name
	Members []string // zones, or "*." and a zone for those one label below it
}

// Cluster is a set of DNS servers and the zones that lead to it.
type Cluster struct {
	Name       string
	Consul     bool
	Zones      []string
	Domain     string   // what the servers call each zone; empty for no renaming
	Upstreams  []string // host:port, or the path of a resolv.conf
	Transport  string   // auto, tcp or udp
	Policy     string   // fastest, sequential or round_robin
	ShortNames bool
	Reverse    []netip.Prefix

	// Both are optional.
	Changes    lease.Tracker
	Discovered <-chan []string // lists that replace Upstreams
}

func (c Cluster) equal(other Cluster) bool {
	// DeepEqual would look inside a running tracker.
	same := c.Changes == other.Changes
	c.Changes, other.Changes = nil, nil
	return same && reflect.DeepEqual(c, other)
}
