package main

import "testing"

func TestOnlyALargeHeapIsCollectedSooner(t *testing.T) {
	for live, want := range map[uint64]int{0: 100, 8 << 20: 100, 16 << 20: 50, 1 << 40: minGCPercent} {
		if got := gcPercent(live); got != want {
			t.Errorf("a live heap of %d bytes gets GOGC=%d, want %d", live, got, want)
		}
	}
}
