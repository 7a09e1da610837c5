package consuldns

import (
	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/resolver/internal/upstream"
)

// maybeTrimmed reports whether Consul may have left records out of a reply of
// this size to make it fit, which by default it does without setting TC.
func maybeTrimmed(m *dns.Msg, size int, tcp bool) bool {
	// Consul's limit on answers to a client of 512 bytes, and the caps that
	// newer versions put on a TCP reply.
	const plainAnswers, maxSRV, maxRecords = 3, 1024, 4096
	if len(m.Answer) == 0 {
		return false
	}
	limit := dns.MaxMsgSize
	if tcp {
		if len(m.Answer) == maxRecords || len(m.Answer) == maxSRV && m.Question[0].Qtype == dns.TypeSRV {
			return true
		}
	} else {
		// No OPT, or a small one, means that our offer did not reach Consul,
		// or that a newer version trimmed the OPT away with the rest.
		limit = dns.MinMsgSize
		if opt := m.IsEdns0(); opt != nil {
			limit = min(max(int(opt.UDPSize()), limit), upstream.UDPSize)
		}
		if limit == dns.MinMsgSize && len(m.Answer) >= plainAnswers {
			return true
		}
	}
	// Room for two more of the average, since records differ in size.
	return size+max(2*size/len(m.Answer), 128) > limit
}
