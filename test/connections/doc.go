// Package connections tests that a name leads a client to the right server, where
// two clusters use the same pod range. It runs Consul, CoreDNS, nginx, nftables
// and curl in network namespaces of its own.
// It also runs the commands of docs/quickstart.md.
package connections
