// Package private is what gateway may ask of a resolver beyond that package's
// exported names, which are fixed. It may import report and remote.
package private

import (
	"context"
	"net/netip"

	"github.com/zoneferry/zoneferry/internal/remote"
	"github.com/zoneferry/zoneferry/internal/report"
)

// Resolver is filled in by resolver.New.
type Resolver struct {
	// NewExportSession is NewSession for the clients of export_listen. It returns
	// the session's Answer method.
	NewExportSession func(stream bool, later func() func(reply []byte)) func(dst, packet []byte, client netip.Addr, sameBatch bool) []byte
	// Explain is Explain with all of its options.
	Explain func(ctx context.Context, req report.ExplainRequest) (report.Explanation, error)
	// Services lists what can be resolved from here.
	Services func(ctx context.Context, req report.ServicesRequest) (report.Services, error)

	// These two answer the peer that [remote.Caller] names, within its exports.
	// Outside the announced zones they fail with remote.ErrUnannounced.
	ExplainToPeer func(ctx context.Context, name string, qtype uint16, announced func(zone string) bool) (report.Verdict, error)
	ListToPeer    func(ctx context.Context, zone string, announced func(zone string) bool) (remote.Listing, error)
}
