package stub

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/zoneferry/zoneferry/internal/dnsname"
)

func unbound(s Stub) string {
	var b strings.Builder
	b.WriteString("server:\n")
	if s.loopback() {
		b.WriteString("    do-not-query-localhost: no\n")
	}
	b.WriteString("    # These zones are unsigned, hold private addresses, and override built-in ones.\n")
	builtIn := privateReverseZones()
	for _, zone := range s.Zones {
		fmt.Fprintf(&b, "    domain-insecure: %[1]q\n    private-domain: %[1]q\n    local-zone: %[1]q transparent\n", zone)
		// The longest local zone wins, so each one below needs its own line.
		for _, below := range builtIn {
			if below != zone && dnsname.Within(below, zone) {
				fmt.Fprintf(&b, "    local-zone: %q transparent\n", below)
			}
		}
	}
	for _, zone := range s.Zones {
		fmt.Fprintf(&b, "\nforward-zone:\n    name: %q\n    forward-no-cache: yes\n", zone)
		for _, server := range s.Servers {
			fmt.Fprintf(&b, "    forward-addr: %s\n", withPort(server, "@"))
		}
	}
	return b.String()
}

// privateReverseZones returns the zones of private ranges that Unbound answers
// by itself (RFC 6303, RFC 7793).
func privateReverseZones() (zones []string) {
	for _, cidr := range []string{"10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fd00::/8"} {
		zones = append(zones, dnsname.ReverseZones(netip.MustParsePrefix(cidr))...)
	}
	return zones
}

// bind leaves validate-except in a comment: BIND allows one options statement,
// and has no such setting for a single zone.
func bind(s Stub) string {
	var b strings.Builder
	b.WriteString("# These zones are unsigned. Copy this line into your options { }:\n#   validate-except {")
	for _, zone := range s.Zones {
		fmt.Fprintf(&b, " %q;", bare(zone))
	}
	b.WriteString(" };\n")
	for _, zone := range s.Zones {
		fmt.Fprintf(&b, "\nzone %q {\n    type forward;\n    forward only;\n    forwarders {", bare(zone))
		for _, server := range s.Servers {
			fmt.Fprintf(&b, " %s;", withPort(server, " port "))
		}
		b.WriteString(" };\n};\n")
	}
	return b.String()
}

// dnsmasq needs nothing for DNSSEC: it does not validate what comes from a
// domain's own server.
func dnsmasq(s Stub) string {
	var b strings.Builder
	for _, zone := range s.Zones {
		for _, server := range s.Servers {
			fmt.Fprintf(&b, "server=/%s/%s\n", bare(zone), withPort(server, "#"))
		}
		fmt.Fprintf(&b, "rebind-domain-ok=/%s/\n", bare(zone))
	}
	return b.String()
}
