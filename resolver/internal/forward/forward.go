// Package forward is the source that asks DNS servers. It renames questions and
// answers, and decides which records a server may speak for. It may import
// source, consuldns, upstream and wire.
package forward

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/consuldns"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
	"github.com/zoneferry/zoneferry/resolver/internal/upstream"
)

// MaxFetches is how many fetches a source takes at once.
const MaxFetches = upstream.MaxExchanges

// Config describes one cluster.
type Config struct {
	Name       string
	Consul     bool
	Zones      []string // at least one
	Domain     string   // what the servers call each zone; empty for no renaming
	ShortNames bool

	Upstreams  []string
	Discovered <-chan []string // lists that replace Upstreams; may be nil
	Transport  string
	Policy     string

	Changes lease.Tracker // may be nil
	// Mark returns the value by which a question is known if it comes back.
	Mark func(name string) uint64
	Log  *slog.Logger
}

// Source is one cluster's DNS servers.
type Source struct {
	cfg         Config
	pool        *upstream.Pool
	datacenters *lru.Cache[string, datacenterVerdict]
}

// New returns a source that has begun to probe its servers.
func New(cfg Config) *Source { return newSource(cfg, upstream.New(poolConfig(cfg))) }

// Replace returns the source for an edited configuration, which takes over the
// servers that s has found. Fetches on s still work, and s needs no Close.
func (s *Source) Replace(cfg Config) *Source {
	old := s.cfg
	samePool := old.Name == cfg.Name && old.Consul == cfg.Consul && old.served() == cfg.served() &&
		slices.Equal(old.Upstreams, cfg.Upstreams) && old.Discovered == cfg.Discovered && old.Changes == cfg.Changes &&
		old.Transport == cfg.Transport && old.Policy == cfg.Policy
	if old.ShortNames != cfg.ShortNames && old.Changes != nil {
		old.Changes.EndLeases() // Peers may hold answers for short names.
	}
	if samePool {
		return newSource(cfg, s.pool)
	}
	return newSource(cfg, s.pool.Replace(poolConfig(cfg)))
}

func newSource(cfg Config, pool *upstream.Pool) *Source {
	datacenters, _ := lru.New[string, datacenterVerdict](maxDatacenters) // It fails only for a size below 1.
	return &Source{cfg: cfg, pool: pool, datacenters: datacenters}
}

// served returns a zone as the servers know it.
func (c *Config) served() string { return cmp.Or(c.Domain, c.Zones[0]) }

func poolConfig(cfg Config) upstream.Config {
	served := cfg.served()
	servers := upstream.Config{
		Targets: cfg.Upstreams, Updates: cfg.Discovered, Transport: cfg.Transport, Policy: cfg.Policy,
		Dialect: upstream.Plain(served), Log: cfg.Log.With("cluster", cfg.Name),
	}
	if cfg.Consul {
		servers.Dialect = consuldns.Dialect(served)
	}
	if cfg.Changes != nil {
		// A false NXDOMAIN may have got a lease, and no watch would end it.
		servers.Denied = cfg.Changes.EndLeases
	}
	return servers
}

// Close stops the probes. Fetches still work, so that a reload loses none.
func (s *Source) Close() { s.pool.Close() }

// Down reports whether no server is expected to answer.
func (s *Source) Down() bool { return s.pool.Down() }

// Describe names the cluster.
func (s *Source) Describe() (kind, name string) { return "cluster", s.cfg.Name }

// Traits describes the cluster's names.
func (s *Source) Traits() source.Traits {
	return source.Traits{
		Local: true, Consul: s.cfg.Consul, ShortNames: s.cfg.ShortNames, Domain: s.cfg.Domain,
		ServiceDomain: s.cfg.Consul && strings.HasPrefix(s.cfg.Domain, "service."),
	}
}

// UpstreamName returns the name that the servers are asked for.
func (s *Source) UpstreamName(q source.Question) string { return s.newRenaming(&q).inner }

// Fetch asks the servers, and renames and repairs their answer.
func (s *Source) Fetch(q source.Question) (source.Result, error) {
	if s.cfg.Consul {
		res, ok := consuldns.AnswerAddr(&q)
		if !ok {
			res, ok = consuldns.AnswerLocally(&q)
		}
		if ok {
			q.Trace.Add(report.StepAttempt, "answered by the gateway itself")
			return res, nil
		}
	}
	names := s.newRenaming(&q)
	if dnsname.TooLong(names.inner) {
		return source.Result{}, source.ErrTooLong
	}
	qtype := q.Type
	if s.cfg.Consul {
		qtype = consuldns.TypeToAsk(qtype)
	}
	// The stamp comes before the exchange, so that a change during it ends the answer.
	terms := s.track(names.inner)
	began := time.Now()
	reply, err := s.exchange(names.inner, qtype, &q)
	if err != nil {
		return source.Result{}, err
	}
	took := time.Since(began)
	if reply.Msg.Rcode == dns.RcodeNameError {
		if err := s.checkDatacenter(terms, &q); err != nil {
			return source.Result{}, err
		}
	}
	var res source.Result
	res.Records, err = source.ReadReply(reply.Msg, names.inner, q.Type)
	if err != nil {
		return source.Result{}, err
	}
	if s.cfg.Consul && consuldns.IsPreparedQuery(q.Prefix()) && !terms.Unordered {
		res.KeepOrder()
	}
	applyTerms(&res, terms, fetched{Reply: reply, took: took, domain: names.domain}, &q)
	if err := names.result(&res, q.Type); err != nil {
		return source.Result{}, err
	}
	if !s.cfg.Consul {
		source.EnsureSOA(&res.Records, &q)
		return res, nil
	}
	consuldns.Repair(&res.Records, &q, func(label string) bool {
		return s.isDatacenter(label, terms.Datacenters, names.domain, q)
	})
	return res, nil
}

// exchange asks the servers for a name, within q's deadline.
func (s *Source) exchange(name string, qtype uint16, q *source.Question) (upstream.Reply, error) {
	reply, err := s.pool.Exchange(upstream.Question{Name: name, Type: qtype, Mark: s.cfg.Mark(name)}, q.Deadline, q.Trace)
	if err == nil {
		return reply, nil
	}
	_, serverReplied := errors.AsType[upstream.RcodeError](err)
	err = fmt.Errorf("cluster %s: %w", s.cfg.Name, err)
	if serverReplied {
		err = source.DataError(err.Error())
	}
	return upstream.Reply{}, err
}

// DeniedByACLs reports whether there is evidence that ACLs deny some server's DNS token.
func (s *Source) DeniedByACLs() bool {
	servers, _ := s.pool.Report()
	return slices.ContainsFunc(servers, func(u report.Upstream) bool { return u.State == report.Denied })
}

// Report describes the cluster and its servers.
func (s *Source) Report() report.Cluster {
	status := report.Cluster{Name: s.cfg.Name, Type: "dns", Domain: s.cfg.Domain, State: report.Up}
	if s.cfg.Consul {
		status.Type = "consul"
	}
	status.Upstreams, status.Hedges = s.pool.Report()
	status.Unresolved = s.pool.Unresolved()
	isTroubled := func(u report.Upstream) bool { return u.State != report.Up }
	if s.Down() {
		status.State = report.Down
	} else if slices.ContainsFunc(status.Upstreams, isTroubled) {
		status.State = report.Degraded
	}
	return status
}
