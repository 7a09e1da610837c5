// Package exports tests what outsiders are shown, and how insiders' addresses are
// translated, with linked gateways in front of a real Consul.
package exports
