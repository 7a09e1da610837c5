package upstream

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/backoff"
)

const (
	probeEvery     = 2 * time.Second
	probeEveryDown = 500 * time.Millisecond
	// probeGap keeps a stream of failing names from becoming one of probes.
	probeGap = 200 * time.Millisecond
	// probeTimeout is short enough for a frozen cluster to be known as down
	// within 2 s, and long enough for a handshake and a query across the world.
	probeTimeout = time.Second
)

// watchPath probes one path until ctx ends, and owns its idle connections.
func (p *Pool) watchPath(ctx context.Context, path *path) {
	defer p.closeIdle(path, true)
	for {
		sent := time.Now()
		reply, err := p.probe(ctx, path)
		if ctx.Err() != nil {
			return
		}
		p.judge(path, sent, reply, err)
		p.closeIdle(path, false)
		if !backoff.Sleep(ctx, probeGap) {
			return
		}
		wait, kick := probeEvery, path.kick
		if err != nil {
			wait, kick = probeEveryDown, nil
		}
		select {
		case <-time.After(wait - probeGap):
		case <-kick:
		case <-ctx.Done():
			return
		}
	}
}

// probe asks what only a working server can answer. Consul answers its SOA
// with no servers left, but not its own service.
func (p *Pool) probe(ctx context.Context, path *path) (reply *dns.Msg, err error) {
	q := p.cfg.Dialect.Probe
	waits := []time.Duration{probeTimeout}
	if !path.tcp { // one lost datagram is not an outage
		waits = []time.Duration{probeTimeout / 3, probeTimeout * 2 / 3}
	}
	for _, wait := range waits {
		// A pooled connection may outlive the firewall rule that let it in.
		a := newAttempt(path, q, true, time.Now().Add(wait))
		stop := context.AfterFunc(ctx, func() { a.endBy(time.Now()) })
		p.send(a)
		stop()
		if reply, err = a.reply, a.err; !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return reply, err
}

// judge records a probe's result, and logs it if it is news.
func (p *Pool) judge(path *path, sent time.Time, reply *dns.Msg, err error) {
	s := path.server
	defer s.judge()
	where := []any{"upstream", s.addr, "transport", path.network()}
	path.blocked.Store(err != nil && reply == nil)
	if err != nil {
		problem := describe(err)
		path.problem.Store(&problem)
		if !path.down.Swap(true) {
			path.doubted.Store(true)
			p.cfg.Log.Warn("upstream is down", append(where, "problem", problem)...)
		}
		return
	}
	p.judgeAccess(s, sent, p.cfg.Dialect.Denial != "" && reply.Rcode == dns.RcodeNameError)
	if path.down.Swap(false) {
		p.cfg.Log.Info("upstream is up again", where...)
	}
}

// judgeAccess takes a probe's word unless the other transport's is newer.
func (p *Pool) judgeAccess(s *server, sent time.Time, denied bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sent.Before(s.deniedAt) {
		return
	}
	s.deniedAt = sent
	switch was := s.denied.Swap(denied); {
	case denied && !was:
		if p.cfg.Denied != nil {
			p.cfg.Denied()
		}
		p.cfg.Log.Warn("upstream denies services", "upstream", s.addr, "problem", p.cfg.Dialect.Denial)
	case was && !denied:
		p.cfg.Log.Info("upstream no longer denies services", "upstream", s.addr)
	}
}

// anyPasses reports whether some server passes the probe outright.
func anyPasses(servers []*server) bool {
	for _, s := range servers {
		for _, path := range s.paths {
			if !path.down.Load() && !s.denied.Load() {
				return true
			}
		}
	}
	return false
}
