// Package private is what gateway may ask of a resolver beyond that package's
// exported names, which are fixed. It may import report.
package private

import (
	"context"
	"net/netip"

	"github.com/zoneferry/zoneferry/internal/report"
)

// Resolver is filled in by resolver.New.
type Resolver struct {
	// NewExportSession is NewSession for the clients of export_listen. It returns
	// the session's Answer method.
	NewExportSession func(stream bool, later func() func(reply []byte)) func(dst, packet []byte, client netip.Addr, sameBatch bool) []byte
	// Explain is Explain with all of its options.
	Explain func(ctx context.Context, req report.ExplainRequest) (report.Explanation, error)
}
