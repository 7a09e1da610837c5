package gateway

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/zoneferry/zoneferry/internal/dnsname"
)

const (
	defaultPeerPort = 8054
	maxPeers        = 1000
)

// on reports whether any federation key is set.
func (f Federation) on() bool {
	return f.Listen+f.Advertise+f.Replicas+f.CAFile+f.CertFile+f.KeyFile != "" || len(f.Peers)+len(f.Accept) > 0
}

func (v *validator) federation(f Federation) Federation {
	if !f.on() {
		return Federation{}
	}
	for _, file := range [][2]string{{"ca_file", f.CAFile}, {"cert_file", f.CertFile}, {"key_file", f.KeyFile}} {
		if strings.TrimSpace(file[1]) == "" {
			v.refuse("federation."+file[0], "federation always uses mutual TLS; give the file, which zoneferry certs can make")
		}
	}
	if f.Listen = strings.TrimSpace(f.Listen); f.Listen == "" {
		f.Listen = strconv.Itoa(defaultPeerPort)
	}
	f.Listen = v.listener("federation.listen", f.Listen, defaultPeerPort)

	// With any free port to listen on, that is the one to advertise.
	if host, anyPort := strings.CutSuffix(strings.TrimSpace(f.Advertise), ":0"); anyPort && strings.HasSuffix(f.Listen, ":0") {
		f.Advertise = strings.TrimSuffix(v.peerAddress("federation.advertise", host+":1"), "1") + "0"
	} else {
		f.Advertise = v.peerAddress("federation.advertise", f.Advertise)
	}
	f.Replicas = v.peerAddress("federation.replicas", f.Replicas)
	if f.Peers = v.list("federation.peers", f.Peers, parsePeerAddress); len(f.Peers) > maxPeers {
		v.refuse("federation.peers", "%d peers are too many; one is enough, and %d is the limit", len(f.Peers), maxPeers)
	}
	f.Accept = v.list("federation.accept", f.Accept, dnsname.ParseZone)
	return f
}

func (v *validator) peerAddress(key, s string) string {
	if s = strings.TrimSpace(s); s == "" {
		return ""
	}
	addr, err := parsePeerAddress(s)
	if err != nil {
		v.refuse(key, "%w", err)
	}
	return addr
}

func parsePeerAddress(s string) (string, error) {
	host, port, err := splitDialAddress(s, defaultPeerPort)
	if err != nil {
		return "", err
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port))), nil
}

func (v *validator) groups(c Config) []Group {
	owners := map[string]string{}
	for i, cluster := range c.Clusters {
		for _, zone := range cluster.Zones {
			owners[zone] = fmt.Sprintf("clusters[%d]", i)
		}
	}
	groups := slices.Clone(c.Groups)
	for i := range groups {
		g, key := &groups[i], fmt.Sprintf("groups[%d]", i)
		zone, err := dnsname.ParseZone(g.Zone)
		switch {
		case err != nil:
			v.refuse(key+".zone", "%w", err)
		case zone == ".":
			v.refuse(key+".zone", "a group cannot hold the root; name a suffix, such as fleet.internal")
		case owners[zone] != "":
			v.refuse(key+".zone", "the zone %q already belongs to %s; give the group one of its own", zone, owners[zone])
		default:
			owners[zone] = key
		}
		g.Zone, g.Mode = zone, v.choice(key+".mode", g.Mode, "failover", "merge")
	}
	for i := range groups {
		g, key := &groups[i], fmt.Sprintf("groups[%d].members", i)
		if len(g.Members) == 0 {
			v.refuse(key, `the group has no members; list zones, or a pattern such as "*.fleet.internal"`)
		}
		g.Members = v.list(key, g.Members, func(s string) (string, error) { return parseMember(s, owners, c.Federation.on()) })
	}
	return groups
}

func parseMember(s string, owners map[string]string, federated bool) (string, error) {
	parent, wildcard := strings.CutPrefix(s, "*.")
	zone, err := dnsname.ParseZone(parent)
	switch {
	case err != nil:
		return "", err
	case wildcard && !federated && !hasChild(zone, owners):
		return "", fmt.Errorf("%q matches no cluster's zone, and without federation none can be learned; check its spelling", s)
	case wildcard:
		return "*." + zone, nil
	case strings.HasPrefix(owners[zone], "groups"):
		return "", fmt.Errorf("%q is a group, and groups do not nest; list its members instead", zone)
	case owners[zone] == "" && !federated:
		return "", errors.New(strconv.Quote(zone) + " is no cluster's zone, and without federation none can be learned; check its spelling")
	}
	return zone, nil
}

// hasChild reports whether a cluster has a zone one label below parent.
func hasChild(parent string, owners map[string]string) bool {
	for zone, owner := range owners {
		if strings.HasPrefix(owner, "clusters") && zone != "." && dnsname.Parent(zone) == parent {
			return true
		}
	}
	return false
}
