package resolver

import (
	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/display"
	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/resolver/internal/stats"
)

// logReply writes one line of the query log. The name is safe to log, because
// its presentation form escapes every octet that is not printable.
func (a *asker) logReply(reply *stats.Reply, bytes int) {
	client := ""
	if a.client.IsValid() {
		client = a.client.Unmap().String()
	} else if len(a.names) > 0 {
		client = display.Text(display.Zone(a.names[0])) // A peer goes by its certificate.
	}
	a.config.QueryLog.Info("query",
		"client", client, "transport", a.transport.String(),
		"name", dnsname.FromWire(a.query.Name()), "type", dns.Type(a.query.Type).String(),
		"rcode", stats.RcodeName(int(reply.Rcode)), "bytes", bytes, "stale", reply.Stale, "waited", reply.Waited)
}
