// Package federation tests linked gateways from the outside: the built binary,
// a real Consul for each cluster, nginx as the balancer, and nftables for a
// partition. It holds only tests.
package federation
