package cache

import (
	"unsafe"

	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/resolver/internal/stats"
)

// Extra is what a few entries hold besides their records. It does not change.
type Extra struct {
	// Instances is the answer of a cluster's API, which has no records.
	Instances []lease.Instance
	// Catalog is its answer for the zone itself.
	Catalog *lease.Catalog
	// InstanceCount is the number of healthy instances behind an SRV answer. It
	// is 0 unless the records do not show it, or a peer has said.
	InstanceCount int
	// Suppliers are the group members that the records came from.
	Suppliers []*stats.Supplier
	// Choices are the candidates of a weighted group. Each reply draws one.
	Choices []Choice
}

// Choice is one candidate of a weighted draw.
type Choice struct {
	// Entry has only its answer and its Extra set.
	Entry *Entry
	// UpTo is the largest random number that draws this candidate or an earlier one.
	UpTo uint32
}

// InstanceCount returns [Extra.InstanceCount], or 0.
func (e *Entry) InstanceCount() int {
	if e.Extra == nil {
		return 0
	}
	return e.Extra.InstanceCount
}

// HasChoices reports whether the entry is a weighted draw.
func (e *Entry) HasChoices() bool { return e.Extra != nil && len(e.Extra.Choices) > 0 }

// Draw returns the candidate that a random number picks. An entry that has no
// choices returns itself.
func (e *Entry) Draw(random uint32) *Entry {
	if e.Extra != nil {
		for _, choice := range e.Extra.Choices {
			if random <= choice.UpTo {
				return choice.Entry
			}
		}
	}
	return e
}

// cost estimates the heap that the Extra keeps alive.
func (x *Extra) cost() int64 {
	if x == nil {
		return 0
	}
	const perInstance, perString, perTagged = 160, 32, 96
	const pointer = 8
	cost := allocated(int(unsafe.Sizeof(*x))) + pointer*cap(x.Suppliers)
	if x.Catalog != nil {
		for _, tags := range x.Catalog.Services {
			cost += perTagged + perString*len(tags)
		}
	}
	for _, choice := range x.Choices {
		cost += int(unsafe.Sizeof(choice)) + entryBytes + allocated(choice.Entry.Size()) + int(choice.Entry.Extra.cost())
	}
	for i := range x.Instances {
		in := &x.Instances[i]
		cost += perInstance + perString*(len(in.Tags)+len(in.Failing)) + perTagged*len(in.Tagged)
	}
	return int64(cost)
}
