package resolver

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/zoneferry/zoneferry/internal/remote"
)

// AnswerPeer answers another gateway, and says on what terms it may keep the
// answer. Only a local cluster's zone that announced accepts is served, so a
// query never takes a second hop.
func (r *Resolver) AnswerPeer(ctx context.Context, query []byte, announced func(zone string) bool) (remote.Answer, error) {
	s := r.newSession(peer, nil)
	s.announced = announced
	message, sent, err := s.answerAndWait(ctx, query, netip.Addr{})
	if err != nil {
		return remote.Answer{}, err
	}
	e, answer := sent.entry, remote.Answer{Message: message}
	if e == unannounced {
		return remote.Answer{}, remote.ErrUnannounced
	}
	if answer.Keep = max(e.Expires-r.now(), 0); sent.stale {
		answer.Keep = keepFailure
	} else if e.Leased && len(e.Stamps) == 1 {
		answer.Lease = e.Stamps[0]
	}
	return answer, nil
}

// offered reports whether the asker may use its route.
func (a *asker) offered() bool {
	if a.route == nil {
		return false
	}
	_, local := a.route.source.(*cluster)
	return local && !a.route.reverse && a.announced(a.route.zone)
}

// answerAndWait is [Session.Answer] for a caller that can block. It also
// returns the entry that the reply was made from.
func (s *Session) answerAndWait(ctx context.Context, query []byte, client netip.Addr) ([]byte, served, error) {
	var late chan []byte
	s.sent = new(served)
	s.later = func() func([]byte) {
		late = make(chan []byte, 1)
		return func(reply []byte) { late <- slices.Clone(reply) }
	}
	if reply := s.Answer(nil, query, client, false); len(reply) > 0 {
		return reply, *s.sent, nil
	}
	if late == nil {
		return nil, served{}, errors.New("the message is not a DNS query")
	}
	select {
	case reply := <-late:
		return reply, *s.sent, nil
	case <-ctx.Done():
		return nil, served{}, ctx.Err()
	}
}
