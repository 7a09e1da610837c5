package hosts

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"github.com/zoneferry/zoneferry/internal/dnsname"
)

// ErrBadHost is in the error of [Parse] for what cannot be a host, so that a
// caller that takes other forms too can add them to the remedy.
var ErrBadHost = errors.New("is not an IP address or a host name; write host or host:port")

// Parse reads the address of something that we connect to. The host is an IP
// address in its shortest form, or a name in lower case. An error is one line
// that gives the cause, a semicolon and the remedy.
func Parse(s string, defaultPort uint16) (host string, port uint16, err error) {
	if host, port, err = split(s, defaultPort); err != nil {
		return "", 0, err
	}
	if port == 0 {
		return "", 0, errors.New(`port "0" is out of range; use a number from 1 to 65535`)
	}
	ip, err := netip.ParseAddr(host)
	switch {
	case err != nil && !isHostName(host):
		return "", 0, fmt.Errorf("%q %w", s, ErrBadHost)
	case err != nil:
		// A final dot stays and none is added, because the dot decides whether
		// the search path applies.
		return strings.ToLower(host), port, nil
	case ip.Unmap().IsUnspecified():
		return "", 0, fmt.Errorf("%q names no server; use the address that it can be reached at", s)
	case ip.Is4In6() && ip.Zone() != "":
		return "", 0, fmt.Errorf("%q %w", s, ErrBadHost)
	}
	return ip.Unmap().String(), port, nil
}

// SplitListener reads an address to listen on, which may be a port alone. The
// host may be empty, and is not checked.
func SplitListener(s string, defaultPort uint16) (host string, port uint16, err error) {
	if onlyDigits(s) {
		s = ":" + s
	}
	return split(s, defaultPort)
}

// Join writes host:port, with brackets round an IPv6 address.
func Join(host string, port uint16) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

// Unbracket removes the brackets, if any, round an IPv6 address.
func Unbracket(s string) string {
	if strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") {
		return s[1 : len(s)-1]
	}
	return s
}

// split splits host:port, where the port is optional and so are the brackets
// round an IPv6 address that has none.
func split(s string, defaultPort uint16) (string, uint16, error) {
	switch {
	case s == "":
		return "", 0, errors.New("the address is empty; write host:port")
	case strings.Contains(s, "://"):
		return "", 0, fmt.Errorf("%q is a URL; write host:port with no scheme", s)
	case strings.ContainsFunc(s, unicode.IsSpace):
		return "", 0, fmt.Errorf("%q contains a space; write host:port, with commas between several", s)
	}
	// netip lets an interface name hold anything, so it would read the port of
	// fe80::1%eth0:53 as part of that name.
	if ip, err := netip.ParseAddr(Unbracket(s)); err == nil && !strings.ContainsAny(ip.Zone(), ":[]") {
		return ip.String(), defaultPort, nil
	}
	if !strings.Contains(s, ":") {
		return s, defaultPort, nil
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

func isHostName(host string) bool {
	name, err := dnsname.ParseZone(host)
	name = strings.TrimSuffix(name, ".")
	// A last label of digits is a mistyped IP address or a port on its own.
	return err == nil && !strings.HasPrefix(host, ".") && !onlyDigits(name[strings.LastIndexByte(name, '.')+1:])
}

func onlyDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
