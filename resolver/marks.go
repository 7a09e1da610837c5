package resolver

import (
	"fmt"
	"hash/maphash"
	"sync/atomic"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/resolver/internal/stats"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

const keptMarks = 64

// marks follows queries through forwarders, by the option edns.MarkOption. The
// gateway marks its own questions with odd values, to recognise a loop. It
// remembers the last even values that it saw, so that doctor can find where a
// query went.
type marks struct {
	seed  maphash.Seed
	loops stats.Trouble
	seen  [keptMarks]atomic.Uint64
	next  atomic.Uint32
}

// forName returns the mark that goes upstream with a question. It depends on the
// name, because a forwarder may copy it to the question that a CNAME leads to,
// and that is no loop. A loop that drops the mark waits for its own fetch, and
// ends at the deadline.
func (m *marks) forName(name string) uint64 { return maphash.String(m.seed, name) | 1 }

// cameBack takes note of a marked query, and reports whether it is our own.
func (r *Resolver) cameBack(q *wire.Query) bool {
	m := &r.marks
	if q.Mark%2 == 0 {
		m.seen[m.next.Add(1)%keptMarks].Store(q.Mark)
		return false
	}
	if q.Mark != m.forName(dnsname.FromWire(q.Name())) {
		return false
	}
	m.loops.Note(r.log, r.engine.Now(),
		"a query that this gateway sent upstream came back to it; check the upstream's forwarders and recursors")
	return true
}

func (m *marks) report() []string {
	seen := []string{}
	for i := range m.seen {
		if mark := m.seen[i].Load(); mark != 0 {
			seen = append(seen, fmt.Sprintf("%016x", mark))
		}
	}
	return seen
}
