// Package freshness tests that changes in a real Consul reach the clients of the
// zoneferry binary, and that it declines safely when it cannot hear of them.
// It imports rig, sample and report, and none of the product's logic.
package freshness
