// Package benchmarks measures the zoneferry binary, with default settings, beside
// other servers. Each benchmark runs once and prints Markdown:
//
//	go test ./test/benchmarks -run '^$' -bench Failover -benchtime 1x
//
// A missed target is reported and does not fail the run, since it may be the
// machine's fault. Only the federation benchmark embeds the gateway, to run a
// crowd of them in one process.
package benchmarks
