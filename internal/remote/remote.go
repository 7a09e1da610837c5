// Package remote is what the resolver and the federation know of each other:
// zones that peers serve, and answers that cross a link. It may import lease.
package remote

import (
	"context"
	"errors"
	"time"

	"github.com/zoneferry/zoneferry/internal/lease"
)

// ErrUnannounced is the reply to a peer that asks outside the announced zones.
var ErrUnannounced = errors.New("the name is outside the announced zones")

// Zone is a suffix that a gateway announces.
type Zone struct {
	Name       string
	Consul     bool
	ShortNames bool
	// Cordoned asks groups to use the zone only for names that no other has.
	Cordoned bool
}

// Routes is everything that has been learned from peers.
type Routes struct {
	Learned []Route
	// Expected is the zones that are known of, but that no peer offers us.
	Expected []Expected
	// Unheard means that there may be more, under the Accept suffixes: a peer
	// is known of that has not said yet what it serves.
	Unheard bool
	Accept  []string
}

// Route is a learned zone.
type Route struct {
	Zone
	Peers    []Peer // alternates, the nearest first
	Distance int    // a coarse band of the round trip to the nearest
}

// Expected is a zone that is known of, but cannot be reached.
type Expected struct {
	Zone
	// Lost means that a linked peer had the zone, and has lost it. Otherwise it
	// is named by the certificate of a subscriber that has not been heard yet.
	Lost   bool
	Reason string // why it cannot be reached, as a clause
}

// Peer is another cluster's gateway.
type Peer interface {
	Address() string
	// Name is the first name in its certificate, or its address until that is
	// known. It does not block.
	Name() string
	// Down reports whether a query is expected to fail. It does not block.
	Down() bool
	Query(ctx context.Context, message []byte) (Answer, error)
}

// Answer is a DNS reply on its way between gateways.
type Answer struct {
	Message []byte
	Keep    time.Duration // the longest that it may be kept
	Lease   []lease.Stamp // these end if the answering gateway hears of a change
	// Instances is the number of healthy instances behind an SRV answer, which can
	// be more than its records. It is 0 if that is not known.
	Instances int
	// KeepUnleased replaces Keep if the lease cannot be granted.
	KeepUnleased time.Duration
	// Unordered means that the order of the records is known to mean nothing,
	// even though the name is a prepared query's.
	Unordered bool
}

type callerKey struct{}

// WithCaller notes the DNS names in the certificate of the peer that is asking,
// in lower case and with their final dots.
func WithCaller(ctx context.Context, names []string) context.Context {
	return context.WithValue(ctx, callerKey{}, names)
}

// Caller returns the names that [WithCaller] noted.
func Caller(ctx context.Context) []string {
	names, _ := ctx.Value(callerKey{}).([]string)
	return names
}
