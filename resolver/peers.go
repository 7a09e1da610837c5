package resolver

import (
	"context"
	"net/netip"

	"github.com/zoneferry/zoneferry/internal/remote"
	"github.com/zoneferry/zoneferry/resolver/internal/fetch"
	"github.com/zoneferry/zoneferry/resolver/internal/route"
	"github.com/zoneferry/zoneferry/resolver/internal/stats"
)

// AnswerPeer answers another gateway, and says on what terms it may keep the
// answer. Only a local cluster's zone that announced accepts is served, so a
// query never takes a second hop.
func (r *Resolver) AnswerPeer(ctx context.Context, query []byte, announced func(zone string) bool) (remote.Answer, error) {
	a := r.newAsker(stats.PeerLink)
	a.view = &route.View{ID: route.PeerView, Outsider: true, Announced: announced}
	answer, err := a.resolveAndWait(ctx, query, netip.Addr{})
	if err != nil {
		return remote.Answer{}, err
	}
	now := r.engine.Now()
	reply := remote.Answer{Message: a.render(nil, answer, now)}
	entry := answer.Entry
	switch {
	case entry == unannounced:
		return remote.Answer{}, remote.ErrUnannounced
	case answer.Stale():
		reply.Keep = fetch.KeepFailure
	case entry.Leased && len(entry.Stamps) > 0:
		reply.Keep = max(entry.Expires-now, 0)
		reply.Lease = entry.Stamps[0] // A watch's stamp comes first.
	default:
		reply.Keep = max(entry.Expires-now, 0)
	}
	return reply, nil
}
