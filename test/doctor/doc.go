// Package doctor breaks a path in each way that "zoneferry doctor" knows, with
// real programs, and checks that the binary names the fault and no other.
package doctor
