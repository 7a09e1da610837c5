package upstream

import (
	"errors"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/report"
)

// Errors of [Pool.Exchange], besides an [RcodeError].
var (
	errNoServers = errors.New("no upstream address is known")
	errBusy      = errors.New("too many queries are waiting for the upstreams")
	errSilent    = errors.New("no upstream replied in time")
)

// Reply is a NOERROR or NXDOMAIN answer, and how far to trust it.
type Reply struct {
	Msg     *dns.Msg
	Partial bool // it came over UDP, and records may be missing
	Capped  bool // it fills a TCP message, and records may be missing
	Denied  bool // its server may be denied by ACLs, so an NXDOMAIN may be false
}

// Exchange asks until a server answers or the deadline passes. It tells trace,
// which may be nil, of each attempt.
func (p *Pool) Exchange(q Question, deadline time.Time, trace *report.Trace) (Reply, error) {
	if err := p.enter(deadline); err != nil {
		return Reply{}, err
	}
	defer func() { <-p.slots }()
	servers := *p.servers.Load()
	if len(servers) == 0 {
		return Reply{}, errNoServers
	}
	paths := p.order(servers)
	h := hedge{
		pool: p, question: q, trace: trace,
		paths: paths[:min(len(paths), maxPaths)], started: time.Now(), deadline: deadline,
	}
	return h.run()
}

// enter waits for a server to be known, and then for a slot. Callers that keep
// to [MaxExchanges] never wait for a slot.
func (p *Pool) enter(deadline time.Time) error {
	if len(*p.servers.Load()) == 0 {
		select {
		case <-p.populated:
		case <-time.After(min(time.Until(deadline), startupWait-time.Since(p.born))):
		}
	}
	select {
	case p.slots <- struct{}{}:
		return nil
	default:
	}
	timeout := time.NewTimer(time.Until(deadline))
	defer timeout.Stop()
	select {
	case p.slots <- struct{}{}:
		return nil
	case <-timeout.C:
		return errBusy
	}
}
