package cache

import (
	"unsafe"

	"github.com/zoneferry/zoneferry/internal/lease"
)

// Extra is what a few entries hold besides their records. It does not change.
type Extra struct {
	// Instances is the answer of a cluster's API, which has no records.
	Instances []lease.Instance
}

// cost estimates the heap that the Extra keeps alive.
func (x *Extra) cost() int64 {
	if x == nil {
		return 0
	}
	const perInstance, perString, perTagged = 160, 32, 96
	cost := int(unsafe.Sizeof(*x))
	for i := range x.Instances {
		in := &x.Instances[i]
		cost += perInstance + perString*(len(in.Tags)+len(in.Failing)) + perTagged*len(in.Tagged)
	}
	return int64(cost)
}
