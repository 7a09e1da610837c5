// Package answers tests what the zoneferry binary replies, between real clients
// and real servers. It imports rig and sample, and none of the product's logic.
package answers
