// Package steering tests cordons, weights, min_instances and a group's rules, with
// linked gateways that each stand in front of a real Consul.
package steering
