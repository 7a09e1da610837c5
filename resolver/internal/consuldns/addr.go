package consuldns

import (
	"encoding/hex"
	"net/netip"
	"strings"

	"github.com/zoneferry/zoneferry/internal/dnsname"
)

// AddrName returns Consul's name for a bare address, <hex>.addr.<zone>. It needs
// no datacenter, so no longer zone can capture it.
func AddrName(addr netip.Addr, zone string) string {
	return dnsname.Under(hex.EncodeToString(addr.AsSlice())+".addr", zone)
}

// parseAddrName returns the address that a prefix <hex>.addr stands for.
func parseAddrName(prefix string) (addr netip.Addr, ok bool) {
	digits, ok := strings.CutSuffix(prefix, ".addr.")
	if !ok {
		return netip.Addr{}, false
	}
	raw, err := hex.DecodeString(digits)
	if err != nil {
		return netip.Addr{}, false
	}
	return netip.AddrFromSlice(raw)
}
