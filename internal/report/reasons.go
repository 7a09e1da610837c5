package report

import "github.com/miekg/dns"

// The texts, or their beginnings, of the Extended DNS Errors that another
// gateway or a diagnosis has to recognise.
const (
	NotAllowed = "the client's address is outside allow"
	Loop       = "forwarding loop: an upstream sent this query back to the gateway"
	Unserved   = "outside the zones served here: "
	Partial    = "possibly partial: "
)

// Reason returns a reply's Extended DNS Error, or nil.
func Reason(m *dns.Msg) *dns.EDNS0_EDE {
	if opt := m.IsEdns0(); opt != nil {
		for _, option := range opt.Option {
			if ede, ok := option.(*dns.EDNS0_EDE); ok {
				return ede
			}
		}
	}
	return nil
}
