package stub

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/zoneferry/zoneferry/internal/hosts"
)

const defaultPort = 53

// Target is where clients reach a gateway: an IP address, or else a host name.
type Target struct {
	ip   netip.Addr
	host string
	port uint16
}

// ParseTargets reads addresses, of which each list may hold several with commas
// between them.
func ParseTargets(lists []string) ([]Target, error) {
	var targets []Target
	for text := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		target, err := parseTarget(text)
		if err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	if len(targets) == 0 {
		return nil, errors.New("there is no address; give the one at which clients reach the gateway")
	}
	return targets, nil
}

func parseTarget(text string) (Target, error) {
	host, port, err := hosts.Parse(text, defaultPort)
	if err != nil {
		return Target{}, err
	}
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return Target{host: host, port: port}, nil
	}
	if err := reachable(ip); err != nil {
		return Target{}, fmt.Errorf("%q %w", text, err)
	}
	return Target{ip: ip, port: port}, nil
}

// reachable refuses an address that another machine could not use.
func reachable(ip netip.Addr) error {
	switch plain := ip.Unmap(); {
	case ip.Zone() != "" || plain.Is6() && plain.IsLinkLocalUnicast():
		return errors.New("needs a network interface, which a stub cannot name; use a routable address")
	case plain.IsUnspecified() || plain.IsMulticast():
		return errors.New("names no server; use the address at which clients reach the gateway")
	}
	return nil
}

// lookupFunc has the form of [net.Resolver.LookupNetIP].
type lookupFunc func(ctx context.Context, network, host string) ([]netip.Addr, error)

// Resolve returns the addresses of targets, in their order and without repeats.
// A host name gives all of its addresses, sorted so that the output is stable.
func Resolve(ctx context.Context, lookup lookupFunc, targets []Target, note func(string)) ([]netip.AddrPort, error) {
	var servers []netip.AddrPort
	for _, target := range targets {
		ips := []netip.Addr{target.ip}
		if target.host != "" {
			var err error
			if ips, err = lookupAll(ctx, lookup, target.host); err != nil {
				return nil, fmt.Errorf("cannot resolve %s: %w; run this where the name resolves, or give --to its IP addresses", target.host, err)
			}
			note(fmt.Sprintf("%s is %v now; make the stub again if that changes", target.host, ips))
		}
		for _, ip := range ips {
			if server := netip.AddrPortFrom(ip, target.port); !slices.Contains(servers, server) {
				servers = append(servers, server)
			}
		}
	}
	return servers, nil
}

func lookupAll(ctx context.Context, lookup lookupFunc, host string) ([]netip.Addr, error) {
	found, err := lookup(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	var ips []netip.Addr
	for _, ip := range found {
		if reachable(ip) == nil {
			ips = append(ips, ip.Unmap())
		}
	}
	if len(ips) == 0 {
		return nil, errors.New("it has no address that a client could use")
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return slices.Compact(ips), nil
}
