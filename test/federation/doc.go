// Package federation tests linked gateways with the built binary, a real Consul
// for each cluster, nginx as the balancer, and nftables for a partition. Only
// the test for leaks embeds a gateway. It holds only tests.
package federation
