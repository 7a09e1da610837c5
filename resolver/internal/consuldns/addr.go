package consuldns

import (
	"encoding/hex"
	"net/netip"
	"strings"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

// AddrName returns Consul's name for a bare address, <hex>.addr.<zone>. It needs
// no datacenter, so no longer zone can capture it.
func AddrName(addr netip.Addr, zone string) string {
	return dnsname.Under(hex.EncodeToString(addr.AsSlice())+".addr", zone)
}

// ParseAddrLabel returns the address that the first label of a .addr name stands for.
func ParseAddrLabel(label string) (addr netip.Addr, ok bool) {
	raw, err := hex.DecodeString(label)
	if err != nil {
		return netip.Addr{}, false
	}
	return netip.AddrFromSlice(raw)
}

// AnswerAddr answers a question for <hex>.addr.<zone>. Consul would, but a deep
// domain keeps the name from reaching it in that form.
func AnswerAddr(q *source.Question) (res source.Result, ok bool) {
	label, isAddrName := strings.CutSuffix(q.Prefix(), ".addr.")
	if !isAddrName {
		return source.Result{}, false
	}
	addr, ok := ParseAddrLabel(label)
	if !ok {
		return source.Result{}, false
	}
	return source.Own(q.Zone, source.AddressRecords(q.Name, q.Type, addr)...), true
}
