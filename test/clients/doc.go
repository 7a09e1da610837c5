// Package clients loads what "zoneferry stub" prints into real resolvers, and
// asks them for a real Consul's services through the gateway. It imports rig
// and sample, and none of the product's logic.
package clients
