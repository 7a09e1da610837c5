package upstream

import (
	"context"
	"time"

	"github.com/miekg/dns"
)

// checkAccess says what a reply to the probe shows of the server's access.
func (p *Pool) checkAccess(ctx context.Context, path *path, reply *dns.Msg) Access {
	explain := p.cfg.Dialect.ExplainNXDOMAIN
	if explain == nil || reply.Rcode != dns.RcodeNameError {
		return Access{}
	}
	return explain(reply, path.server.addr.Addr(), func(name string, qtype uint16) *dns.Msg {
		reply, _ := p.askAside(ctx, path, Question{Name: name, Type: qtype}) // a failure is evidence too
		return reply
	})
}

// setAccess records what a probe found, and logs it if it is news. It ignores
// the probe if one that was sent later, on the other transport, has ended.
func (p *Pool) setAccess(s *server, sent time.Time, access Access) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sent.Before(s.accessAt) {
		return
	}
	was := s.access
	s.access = access
	s.accessAt = sent
	s.suspect.Store(access.Suspect)
	switch {
	case access == was:
	case access.Denied:
		if p.cfg.Denied != nil {
			p.cfg.Denied()
		}
		p.cfg.Log.Warn("upstream denies services", "upstream", s.addr, "problem", access.Problem)
	case access.Suspect:
		p.cfg.Log.Warn("upstream may be hiding services", "upstream", s.addr, "problem", access.Problem)
	case was.Denied:
		p.cfg.Log.Info("upstream no longer denies services", "upstream", s.addr)
	default:
		p.cfg.Log.Info("upstream no longer seems to hide services", "upstream", s.addr)
	}
}

func (s *server) currentAccess() Access {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.access
}

func isSuspect(s *server) bool { return s.suspect.Load() }

// anyPasses reports whether some server is up and is not suspect.
func anyPasses(servers []*server) bool {
	for _, s := range servers {
		for _, path := range s.paths {
			if !path.down.Load() && !isSuspect(s) {
				return true
			}
		}
	}
	return false
}
