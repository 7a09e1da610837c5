package peer

import (
	"context"

	"github.com/zoneferry/zoneferry/internal/remote"
	"github.com/zoneferry/zoneferry/internal/report"
)

// Explain asks the peer why a name in one of its zones is answered as it is.
func (p *peer) Explain(context.Context, string, uint16) (report.Verdict, error) {
	return report.Verdict{}, remote.ErrTooOld
}

// Services asks the peer what it exports to us in one of its zones.
func (p *peer) Services(context.Context, string) (remote.Listing, error) {
	return remote.Listing{}, remote.ErrTooOld
}
