package resolver

import (
	"time"

	"github.com/miekg/dns"
)

// logReply relies on the presentation form of names, which escapes every octet
// that is not printable.
func (a *asker) logReply(rcode uint8, bytes int, stale bool, waited time.Duration) {
	client := "" // a peer
	if a.client.IsValid() {
		client = a.client.Unmap().String()
	}
	a.table.QueryLog.Info("query", "client", client, "transport", a.transport.String(), "name", textName(a.query.Name()),
		"type", dns.Type(a.query.Type).String(), "rcode", rcodeName(int(rcode)), "bytes", bytes, "stale", stale, "waited", waited)
}
