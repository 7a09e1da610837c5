// Package faults breaks what surrounds a gateway that has default settings,
// and checks what its clients and its operator see. It has only tests. They
// use real Consul, nftables, HAProxy, nginx and CoreDNS through internal/rig.
package faults
