package gateway

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/zoneferry/zoneferry/internal/dnsname"
)

const (
	defaultListenPort = 8053
	defaultAdminPort  = 8153
)

// boundAddress is a listener that has passed validation.
type boundAddress struct {
	key  string
	ip   netip.Addr // the zero Addr for an empty host
	port uint16
}

// wildcard makes no difference between 0.0.0.0 and ::, since Go binds either
// to both families.
func (b boundAddress) wildcard() bool { return !b.ip.IsValid() || b.ip.IsUnspecified() }

func (v *validator) listeners(listen []string, admin string) ([]string, string) {
	if len(listen) == 0 {
		v.refuse("listen", `there is nothing to listen on; give an address such as ":8053", or leave the key out`)
	}
	// Repeats are kept: each listener on port 0 gets a port of its own.
	out := make([]string, len(listen))
	for i, address := range listen {
		out[i] = v.listener(fmt.Sprintf("listen[%d]", i), address, defaultListenPort)
	}
	if strings.TrimSpace(admin) == "" {
		return out, ""
	}
	return out, v.listener("admin", admin, defaultAdminPort)
}

func (v *validator) listener(key, address string, defaultPort uint16) string {
	ip, port, err := parseListenAddress(strings.TrimSpace(address), defaultPort)
	if err != nil {
		if key == "admin" {
			err = fmt.Errorf(`%w, or "" to turn it off`, err)
		}
		v.refuse(key, "%w", err)
		return ""
	}
	this := boundAddress{key, ip, port}
	for _, other := range v.bound {
		if port != 0 && port == other.port && (ip == other.ip || this.wildcard() || other.wildcard()) {
			v.refuse(key, "%q overlaps %s; remove one or change its port (a wildcard address covers IPv4 and IPv6)", address, other.key)
			return ""
		}
	}
	v.bound = append(v.bound, this)
	if !ip.IsValid() {
		return fmt.Sprintf(":%d", port)
	}
	return netip.AddrPortFrom(ip, port).String()
}

func parseListenAddress(s string, defaultPort uint16) (netip.Addr, uint16, error) {
	address := s
	if onlyDigits(s) {
		address = ":" + s
	}
	host, port, err := splitAddress(address, defaultPort)
	switch {
	case err != nil || host == "":
		return netip.Addr{}, port, err
	case strings.EqualFold(host, "localhost"):
		host = "127.0.0.1"
	}
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return ip, 0, fmt.Errorf(`%q is not an IP address; use one of this machine's, or ":%d" for all of them`, host, port)
	}
	return ip.Unmap(), port, nil
}

// splitAddress splits host:port, where the port is optional and so are the
// brackets round an IPv6 address that has none.
func splitAddress(s string, defaultPort uint16) (string, uint16, error) {
	switch {
	case s == "":
		return "", 0, errors.New("the address is empty; write host:port")
	case strings.Contains(s, "://"):
		return "", 0, fmt.Errorf("%q is a URL; write host:port with no scheme", s)
	case strings.ContainsFunc(s, unicode.IsSpace):
		return "", 0, fmt.Errorf("%q contains a space; write host:port, with commas between several", s)
	case !strings.Contains(s, ":"):
		return s, defaultPort, nil
	}
	// netip lets an interface name hold anything, so it would read the port of
	// fe80::1%eth0:53 as part of that name.
	if ip, err := netip.ParseAddr(unbracket(s)); err == nil && !strings.ContainsAny(ip.Zone(), ":[]") {
		return ip.String(), defaultPort, nil
	}
	host, portText, err := net.SplitHostPort(s)
	if err != nil {
		return "", 0, fmt.Errorf("%q is not an address; write host:port, or [host]:port for IPv6", s)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("port %q is out of range; use a number from 1 to 65535", portText)
	}
	return host, uint16(port), nil
}

// splitDialAddress is splitAddress for something that we connect to.
func splitDialAddress(s string, defaultPort uint16) (string, uint16, error) {
	host, port, err := splitAddress(s, defaultPort)
	if err != nil {
		return "", 0, err
	}
	if port == 0 {
		return "", 0, errors.New(`port "0" is out of range; use a number from 1 to 65535`)
	}
	ip, err := netip.ParseAddr(host)
	if err == nil {
		ip = ip.Unmap()
		host = ip.String()
	} else if host, err = parseUpstreamHost(host); err != nil {
		return "", 0, fmt.Errorf("%q %w", s, err)
	}
	if ip.IsUnspecified() {
		return "", 0, fmt.Errorf("%q names no server; use the address that it can be reached at, such as 127.0.0.1", s)
	}
	return host, port, nil
}

func (v *validator) upstream(s string, defaultPort uint16) (string, error) {
	if strings.HasPrefix(s, "/") || strings.HasPrefix(s, "./") {
		return s, nil
	}
	host, port, err := splitDialAddress(s, defaultPort)
	if err != nil {
		return "", err
	}
	ip, _ := netip.ParseAddr(host) // invalid for a host name
	if strings.TrimSuffix(host, ".") == "localhost" {
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	for _, b := range v.bound {
		if ip.IsValid() && b.port == port && (b.ip == ip || b.wildcard() && isOwnAddress(ip)) {
			return "", fmt.Errorf("%q is this gateway's own listener (%s), so queries would loop; name the cluster's DNS server, or listen on another port", s, b.key)
		}
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port))), nil
}

// parseUpstreamHost keeps a final dot and adds none, because the dot decides
// whether the search path applies.
func parseUpstreamHost(host string) (string, error) {
	name, err := dnsname.ParseZone(host)
	name = strings.TrimSuffix(name, ".")
	// A last label of digits is a mistyped IP address or a port on its own.
	if err != nil || strings.HasPrefix(host, ".") || onlyDigits(name[strings.LastIndexByte(name, '.')+1:]) {
		return "", errors.New("is not an IP address or a host name; write host, host:port, or the path of a resolv.conf starting with / or ./")
	}
	return strings.ToLower(host), nil
}

func isOwnAddress(ip netip.Addr) bool {
	if ip.IsLoopback() {
		return true
	}
	// Where interfaces cannot be listed, only loopback is known to be ours.
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
}

func (v *validator) allow(ranges []string) []string {
	if len(ranges) > 0 {
		return v.ranges("allow", ranges)
	}
	return []string{
		"127.0.0.0/8", "::1/128",
		"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", // RFC 1918
		"100.64.0.0/10",               // RFC 6598, which many pod networks use
		"169.254.0.0/16", "fe80::/10", // link-local
		"fc00::/7", // RFC 4193
	}
}

func (v *validator) ranges(key string, ranges []string) []string {
	return v.list(key, ranges, parseRange)
}

// parseRange reads a CIDR or a single address. It drops a %zone and unmaps
// IPv4, since a prefix with either would match no client.
func parseRange(s string) (string, error) {
	host, bits, hasBits := strings.Cut(unbracket(s), "/")
	ip, err := netip.ParseAddr(unbracket(host))
	if err != nil {
		return "", fmt.Errorf("%q is not an address range; write a CIDR such as 10.0.0.0/8, or one IP address", s)
	}
	if !hasBits {
		bits = strconv.Itoa(ip.BitLen())
	}
	p, err := netip.ParsePrefix(ip.WithZone("").String() + "/" + bits)
	if err != nil {
		return "", fmt.Errorf("%q has a bad prefix length; use /0 to /%d", s, ip.BitLen())
	}
	if ip.Is4In6() {
		const mappedBits = 96
		if p.Bits() < mappedBits {
			return "", fmt.Errorf("%q is wider than the IPv4-mapped range; write it as an IPv4 CIDR", s)
		}
		p = netip.PrefixFrom(ip.Unmap(), p.Bits()-mappedBits)
	}
	return p.Masked().String(), nil
}

func unbracket(s string) string {
	if strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") {
		return s[1 : len(s)-1]
	}
	return s
}

func onlyDigits(s string) bool {
	return s != "" && strings.Trim(s, "0123456789") == ""
}
