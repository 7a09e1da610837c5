package resolver

import (
	"hash/maphash"
	"net/netip"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/resolver/internal/cache"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// screen returns the reply to a query that is not to be routed, or nil.
func (a *asker) screen(verdict wire.Verdict) *cache.Entry {
	q := &a.query
	switch opcode := q.Opcode(); {
	case a.transport != peer && !a.allowed: // a peer has shown a certificate
		return notAllowed
	case opcode == dns.OpcodeUpdate, opcode == dns.OpcodeNotify:
		return readOnly
	case opcode != dns.OpcodeQuery: // before the form, which depends on the opcode (RFC 8906 3.1.4)
		return unknownOpcode
	case verdict == wire.Malformed:
		return malformed
	case verdict == wire.BadVersion:
		return badVersion
	case q.Type == dns.TypeAXFR, q.Type == dns.TypeIXFR:
		return noTransfers
	case q.Class != dns.ClassINET:
		return otherClass
	case q.Mark == 0:
	case q.Mark%2 == 0:
		a.r.stats.marks[a.r.stats.marked.Add(1)%keptMarks].Store(q.Mark)
	case q.Mark == a.r.mark(textName(q.Name())):
		a.r.stats.loops.note(a.r, "a query that this gateway sent upstream came back to it; check the upstream's forwarders and recursors")
		return looped
	}
	return nil
}

// Allows reports whether a client may ask.
func (r *Resolver) Allows(client netip.Addr) bool { return r.table.Load().allows(client) }

func (t *table) allows(client netip.Addr) bool {
	client = client.Unmap().WithZone("")
	for _, prefix := range t.Allow {
		if prefix.Contains(client) {
			return true
		}
	}
	return false
}

// mark is sent upstream with a question, and forwarders pass it on. It depends
// on the name because they may also copy it to the question that a CNAME leads
// to, which is no loop. A loop that drops the mark waits on its own fetch, and
// ends with the deadline.
func (r *Resolver) mark(name string) uint64 { return maphash.String(r.seed, name) | 1 }
