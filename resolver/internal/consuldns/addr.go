package consuldns

import (
	"encoding/hex"
	"net/netip"

	"github.com/zoneferry/zoneferry/internal/dnsname"
)

// AddrName returns Consul's name for a bare address, <hex>.addr.<zone>. It needs
// no datacenter, so no longer zone can capture it.
func AddrName(addr netip.Addr, zone string) string {
	return dnsname.Under(hex.EncodeToString(addr.AsSlice())+".addr", zone)
}
