package lease

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// Tracker hears of the changes in one cluster.
type Tracker interface {
	// Track is called before each fetch, with the lower-case name as the
	// cluster knows it. It does not block.
	Track(name string) Terms
	// EndLeases is called when answers fetched lately may have been wrong.
	EndLeases()
}

// Terms is what a tracker knows of a name, just before it is fetched. The zero
// value means nothing.
type Terms struct {
	// Stamps end when a change that concerns the name is heard of.
	Stamps []Stamp
	// Judge is nil if there is nothing more to say once the answer is in.
	Judge Judge

	// Unordered means that the name is a prepared query that has no Near, so
	// the order of its answer means nothing.
	Unordered bool
	// Datacenters is the API's list of datacenters, or nil if that is not
	// known. It must not be changed.
	Datacenters []string
	// Instances is set for the name of a service. It reads the service's
	// instances from the API, and reports whether any change will end Stamps.
	Instances func(ctx context.Context) (instances []Instance, leased bool, err error)
	// Catalog is set for the cluster's domain itself. It reads the list of services.
	Catalog func(ctx context.Context) (*Catalog, error)
	// Departure is set if the name is in a datacenter that the API lists or has
	// listed. It reports whether that datacenter has left the list, and how long
	// ago. With recheck it reads the list first, and may block for a moment.
	Departure func(recheck bool) (ago time.Duration, left bool)
}

// ErrHiddenByACLs is how [Terms.Instances] fails if the token may not see them.
var ErrHiddenByACLs = errors.New("ACLs hide the service from the gateway's token")

// Catalog is the services of the API's own datacenter. It must not be changed.
type Catalog struct {
	// Services has each service's tags, by its lower-case name.
	Services map[string][]string
	// Filtered means that ACLs hide some services from the token.
	Filtered    bool
	Datacenters []string
}

// Instance is one registered instance of a service.
type Instance struct {
	Node   string
	Tags   []string
	Weight uint16
	// Tagged holds the instance's tagged addresses, and under them its node's.
	Tagged map[string]HostPort
	// Failing names the checks that are critical.
	Failing []string
	Warning bool
}

// HasTag compares in any case, as Consul's DNS does. Every instance has the empty tag.
func (in *Instance) HasTag(tag string) bool {
	return tag == "" || slices.ContainsFunc(in.Tags, func(own string) bool { return strings.EqualFold(own, tag) })
}

// HostPort is a tagged address. Its host may be a name.
type HostPort struct {
	Host string
	Port uint16
}

// Judge decides how far a DNS answer can be trusted.
type Judge interface {
	Judge(answer *Answer) Verdict
}

// Answer is a DNS answer, as far as it can be compared with Consul's API.
type Answer struct {
	Type uint16
	// Denied means NXDOMAIN.
	Denied bool
	// Full means that the reply had no room for more records.
	Full      bool
	Endpoints []Endpoint
}

// Endpoint is one A, AAAA, SRV or PTR record.
type Endpoint struct {
	// Addr is the record's address, or that of an SRV record's glue.
	Addr netip.Addr
	// Target is the name in an SRV or PTR record, as the cluster gave it.
	Target       string
	Port, Weight uint16
}

// Verdict is how far an answer can be trusted.
type Verdict struct {
	Trust Trust
	// Quiet is how long it has been since the last event that could concern the
	// answer. It is set when Trust is Growing.
	Quiet time.Duration

	// MayLag means that the DNS server may be behind. It may have been so for Lag.
	MayLag bool
	Lag    time.Duration
}

// Trust says what a watch can promise about an answer.
type Trust uint8

const (
	// None means that a change may go unheard.
	None Trust = iota
	// Contradicted means that the watch shows the answer to be wrong.
	Contradicted
	// Growing means that any change will be heard of, but that there is nothing
	// to compare the answer with. It earns its lease by staying the same.
	Growing
	// Confirmed means that the answer agrees with the watch, and that any change
	// will be heard of.
	Confirmed
)
