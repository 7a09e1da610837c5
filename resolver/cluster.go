package resolver

import (
	"fmt"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/consuldns"
	"github.com/zoneferry/zoneferry/resolver/internal/upstream"
)

// cluster is the source that asks DNS servers.
type cluster struct {
	Cluster
	r    *Resolver
	pool *upstream.Pool
	load share
}

func (r *Resolver) newCluster(settings Cluster) *cluster {
	domain := settings.Domain
	if domain == "" {
		domain = settings.Zones[0]
	}
	cfg := upstream.Config{
		Targets: settings.Upstreams, Updates: settings.Discovered, Transport: settings.Transport, Policy: settings.Policy,
		Dialect: upstream.Plain(domain), Log: r.log.With("cluster", settings.Name),
	}
	if settings.Consul {
		cfg.Dialect = consuldns.Dialect(domain)
	}
	if settings.Changes != nil { // a false NXDOMAIN may have got a lease, and no watch will end it
		cfg.Denied = settings.Changes.EndLeases
	}
	return &cluster{Cluster: settings, r: r, load: share{maxWorkers: upstream.MaxExchanges}, pool: upstream.New(cfg)}
}

func (c *cluster) down() bool                    { return c.pool.Down() }
func (c *cluster) share() *share                 { return &c.load }
func (c *cluster) describe() (kind, name string) { return "cluster", c.Name }

func (c *cluster) fetch(req request) (result, error) {
	prefix, _ := dnsname.Cut(req.name, req.route.zone)
	if c.Consul {
		if res, ok := answerForConsul(req, prefix); ok {
			req.trace.Add(report.StepAttempt, "answered by the gateway itself")
			return res, nil
		}
	}
	names, err := c.renaming(req, prefix)
	if err != nil {
		return result{}, err
	}

	var res result
	terms := c.track(req, names.inner)
	question := upstream.Question{Name: names.inner, Type: req.qtype, Mark: c.r.mark(names.inner)}
	reply, err := c.pool.Exchange(question, req.deadline, req.trace)
	if err != nil {
		return result{}, fmt.Errorf("cluster %s: %w", c.Name, err)
	}
	if err := names.message(reply.Msg); err != nil {
		return result{}, err
	}
	if res.Records, err = sortRecords(reply.Msg, req.name, req.qtype); err != nil {
		return result{}, err
	}
	if c.Consul {
		repairConsul(&res.Records, req, prefix)
	} else {
		repairDNS(&res.Records, req)
	}
	res.setTerms(terms, reply, req.table.Hold)
	return res, nil
}
