package consuldns

import (
	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/resolver/internal/upstream"
)

// Dialect returns how to ask Consul agents that serve domain.
func Dialect(domain string) upstream.Dialect {
	return upstream.Dialect{
		// An agent with no servers left still answers for its SOA, but not for
		// the consul service.
		Probe: upstream.Question{Name: "consul.service." + domain, Type: dns.TypeA},
		// Consul drops instances from a UDP reply without setting TC.
		TCPFirst: true,
		Trimmed:  maybeTrimmed,
		Denial:   "the consul service is NXDOMAIN there, so ACLs probably deny the agent's DNS token",
	}
}
