package rig

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

// StartServers starts n Consul servers of one datacenter, and returns them with
// the leader first once each answers DNS. A dev agent cannot stand in for one,
// since it always elects itself.
func StartServers(t testing.TB, n int) []*Consul {
	t.Helper()
	servers, rpc := make([]*Consul, n), make([]string, n)
	for i := range servers {
		rpcPort := Port(t)
		// The default multiplier, 5, takes up to 10 s to elect a leader.
		hcl := fmt.Sprintf("server=true bootstrap_expect=%d performance{raft_multiplier=2} ports{server=%d}", n, rpcPort)
		servers[i], rpc[i] = launchMember(t, servers[0], fmt.Sprint("server", i), hcl), loopback(rpcPort)
	}
	for _, c := range servers {
		c.Await(Resolves(c.DNS, "consul.service.consul"))
	}
	leader := -1
	Eventually(t, func() error {
		var addr string
		err := GetJSON("http://"+servers[0].HTTP+"/v1/status/leader", &addr)
		if leader = slices.Index(rpc, addr); leader < 0 {
			return errors.Join(err, fmt.Errorf("the leader is %q", addr))
		}
		return nil
	})
	servers[0], servers[leader] = servers[leader], servers[0]
	return servers
}

// StartClient starts a client agent that joins server, and waits until its DNS
// answers.
func StartClient(t testing.TB, server *Consul, node string, hcl ...string) *Consul {
	t.Helper()
	c := launchMember(t, server, node, hcl...)
	c.Await(Resolves(c.DNS, "consul.service.consul"))
	return c
}

// launchMember starts an agent that is not in dev mode. The first has none to join.
func launchMember(t testing.TB, join *Consul, node string, hcl ...string) *Consul {
	t.Helper()
	dnsPort, httpPort, lan := Port(t), Port(t), Port(t)
	base := fmt.Sprintf(`node_name=%q bind_addr="127.0.0.1" log_level="warn" disable_update_check=true
		ports{dns=%d http=%d serf_lan=%d serf_wan=-1 grpc=-1 grpc_tls=-1} connect{enabled=false} peering{enabled=false}`, node, dnsPort, httpPort, lan)
	if join != nil {
		base += fmt.Sprintf(` retry_join=[%q] retry_interval="100ms"`, join.SerfLAN)
	}
	args := []string{"agent", "-data-dir", t.TempDir(), "-hcl", base}
	for _, piece := range hcl {
		args = append(args, "-hcl", piece)
	}
	return &Consul{Process: Start(t, "consul", args...), DNS: loopback(dnsPort), HTTP: loopback(httpPort), SerfLAN: loopback(lan)}
}
