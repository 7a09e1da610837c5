package stats

import (
	"sync/atomic"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/report"
)

// Transport is how a query arrived.
type Transport uint8

// The transports.
const (
	UDP Transport = iota
	TCP
	PeerLink
	transports
)

// String returns the transport's name in metrics and in the query log.
func (t Transport) String() string { return [transports]string{"udp", "tcp", "peer"}[t] }

const (
	// The rcodes that we send are NOERROR to REFUSED, which are 0 to 5, and
	// BADVERS, which takes the next slot. Eight slots fill a cache line.
	badVersionSlot = 6
	rcodeSlots     = 8
)

// RcodeName names one of the rcodes that we send, or its slot in the counters.
func RcodeName(rcode int) string {
	if rcode >= badVersionSlot {
		return "BADVERS"
	}
	return dns.RcodeToString[rcode]
}

// Zone counts one zone's replies. Until the zone is first asked, it costs only
// a pointer.
type Zone struct {
	stripes atomic.Pointer[[]zoneStripe]
}

type zoneStripe [transports][rcodeSlots]atomic.Uint64

func (z *Zone) count(stripe, stripeCount int, reply *Reply) {
	stripes := z.stripes.Load()
	if stripes == nil {
		first := make([]zoneStripe, stripeCount)
		z.stripes.CompareAndSwap(nil, &first)
		stripes = z.stripes.Load()
	}
	(*stripes)[stripe][reply.Transport][min(reply.Rcode, badVersionSlot)].Add(1)
}

// AppendTo appends the counts that are above 0, under the given zone name.
func (z *Zone) AppendTo(counts []report.Count, name string) []report.Count {
	stripes := z.stripes.Load()
	if stripes == nil {
		return counts
	}
	for transport := range transports {
		for slot := range rcodeSlots {
			count := report.Count{Zone: name, Transport: transport.String(), Rcode: RcodeName(slot)}
			for i := range *stripes {
				count.N += (*stripes)[i][transport][slot].Load()
			}
			if count.N > 0 {
				counts = append(counts, count)
			}
		}
	}
	return counts
}
