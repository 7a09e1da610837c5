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

// AnswerAddr answers a question for <hex>.addr.<zone>. Consul would, but a deep
// domain keeps the name from reaching it in that form.
func AnswerAddr(q *source.Question) (res source.Result, ok bool) {
	digits, ok := strings.CutSuffix(q.Prefix(), ".addr.")
	if !ok {
		return source.Result{}, false
	}
	raw, err := hex.DecodeString(digits)
	addr, ok := netip.AddrFromSlice(raw)
	if err != nil || !ok {
		return source.Result{}, false
	}
	return source.Own(q.Zone, source.AddressRecords(q.Name, q.Type, addr)...), true
}
