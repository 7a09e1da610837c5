// Package speed measures what an answer costs zoneferry, beside dnsdist,
// Unbound, CoreDNS and a bare echo server. It needs Linux and two CPUs:
//
//	go test ./test/speed -run '^$' -bench Speed -benchtime 1x -timeout 30m
//
// A second benchmark compares this tree with the released commit, and with any
// other builds that -binary names. It needs only Consul:
//
//	go test ./test/speed -run '^$' -bench Release -benchtime 1x -binary /tmp/experiment
//
// Each prints Markdown. A missed target is reported and does not fail the run; a
// wrong reply does. They see the product only as a binary.
package speed
