// Package speed measures what an answer costs zoneferry, beside dnsdist,
// Unbound, CoreDNS and a bare echo server. It needs Linux and two CPUs:
//
//	go test ./test/speed -run '^$' -bench Speed -benchtime 1x -timeout 30m
//
// It prints Markdown. A missed target is reported and does not fail the run; a
// wrong reply does. It sees the product only as a binary.
package speed
