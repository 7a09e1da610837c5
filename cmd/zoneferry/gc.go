package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// By default Go lets garbage grow as large as the live heap. Most of a large
// heap is the cache, so that would double the memory that each name takes.
const (
	defaultGCPercent = 100
	// Below minGCPercent, a little memory costs a lot of CPU.
	minGCPercent = 20
	// garbageAllowance is the garbage that a heap may gather before the percent
	// falls. Smaller heaps keep the default, and so their speed.
	garbageAllowance = 8 << 20
)

// gcPercent returns the GOGC setting for a live heap of so many bytes.
func gcPercent(live uint64) int {
	if live <= garbageAllowance {
		return defaultGCPercent
	}
	return max(int(100*garbageAllowance/live), minGCPercent)
}

// tuneGC keeps the collector at [gcPercent] until ctx ends. It does nothing if
// the operator has set GOGC.
func tuneGC(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	current := defaultGCPercent
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(live)
		percent := gcPercent(live[0].Value.Uint64())
		if percent != current { // Setting it stops the world.
			debug.SetGCPercent(percent)
			current = percent
		}
	}
}
