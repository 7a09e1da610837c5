package consul

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/zoneferry/zoneferry/internal/backoff"
)

const agentEvery = 10 * time.Second

// publisher sends each new list of DNS servers.
type publisher struct {
	w    *Watcher
	last []string
}

// publish takes an empty list as no news: servers that were there a moment ago
// are a better bet than none. With none yet, the API's own host is the guess.
func (p *publisher) publish(found []string) {
	w := p.w
	if len(found) == 0 {
		if p.last != nil || len(w.cfg.Upstreams) > 0 {
			return
		}
		found = []string{hostPort(w.client.host, w.cfg.DNSPort)}
	}
	if slices.Equal(found, p.last) {
		return
	}
	p.last = found
	w.log.Info("upstreams discovered", "upstreams", found)
	select {
	case <-w.upstreams:
	default:
	}
	w.upstreams <- slices.Concat(w.cfg.Upstreams, found)
}

// followAgent uses the API's host, with the DNS port that the agent reports.
func (w *Watcher) followAgent(ctx context.Context) {
	p := publisher{w: w}
	var retry backoff.Backoff
	for {
		// DebugConfig is no stable interface, and needs agent:read. Without
		// it the port stays 0.
		var self struct{ DebugConfig struct{ DNSPort int } }
		_, err := briefly(ctx, api.QueryOptions{}, func(options *api.QueryOptions) (*api.QueryMeta, error) {
			return w.client.control.Raw().Query("/v1/agent/self", &self, options)
		})
		var found []string
		if port := self.DebugConfig.DNSPort; port > 0 {
			found = []string{hostPort(w.client.host, port)}
		}
		p.publish(found)
		wait := agentEvery
		if err == nil {
			retry.Reset()
		} else if statusOf(err) == http.StatusForbidden {
			wait = time.Minute // the agent logs each refusal
		} else {
			wait = retry.Next(leaderEvery, maxBackoff)
		}
		if !backoff.Sleep(ctx, wait) {
			return
		}
	}
}

// followDNSService uses the healthy instances of a service. It reads from any
// server, since DNS goes on without a leader.
func (w *Watcher) followDNSService(ctx context.Context) {
	p := publisher{w: w}
	var (
		retry backoff.Backoff
		last  *observation
		err   error
	)
	for {
		if last, err = observe(ctx, w.client.control, key{name: w.cfg.DNSService}, last, true); err != nil {
			p.publish(nil)
			if !backoff.Sleep(ctx, retry.Next(leaderEvery, maxBackoff)) {
				return
			}
			continue
		}
		retry.Reset()
		found := w.dnsServers(last.entries)
		w.noteServers(len(found))
		p.publish(found)
		backoff.Sleep(ctx, tick)
	}
}

// noteServers reports a service with no instance, which the publisher would
// hide behind old addresses or a guess.
func (w *Watcher) noteServers(n int) {
	problem := ""
	if n == 0 {
		problem = "the service " + strconv.Quote(w.cfg.DNSService) + " has no healthy instance that the token can see"
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if problem != "" && w.noServers == "" {
		w.log.Warn("consul.dns_service gives no upstream", "problem", problem)
	}
	w.noServers = problem
}

func (w *Watcher) dnsServers(entries []*api.ServiceEntry) []string {
	var servers []string
	for _, entry := range entries {
		if entry == nil || entry.Node == nil || entry.Service == nil ||
			slices.ContainsFunc(entry.Checks, func(c *api.HealthCheck) bool { return c != nil && c.Status == api.HealthCritical }) {
			continue
		}
		host, port := cmp.Or(entry.Service.Address, entry.Node.Address), entry.Service.Port
		if port == 0 || entry.Service.Service == "consul" { // which lists its RPC port
			port = w.cfg.DNSPort
		}
		if !strings.Contains(host, "/") { // that would be read as a resolv.conf
			servers = append(servers, hostPort(host, port))
		}
	}
	slices.Sort(servers)
	return slices.Compact(servers)
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
