package stats

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zoneferry/zoneferry/internal/report"
)

// supplierStripes is fewer than a large machine has readers, since there is a
// counter for each member of each group.
const supplierStripes = 16

// Supplier counts the replies that one member supplied to one group.
type Supplier struct {
	Member   string
	Fallback bool
	stripes  [supplierStripes]struct {
		atomic.Uint64
		_ [56]byte // A cache line to itself.
	}
}

// Count counts one reply.
func (s *Supplier) Count(stripe int) { s.stripes[stripe%supplierStripes].Add(1) }

// Suppliers is the counters of one group. The zero value is ready to use.
type Suppliers struct {
	mu       sync.Mutex
	counters []*Supplier
}

// Get returns a member's counter.
func (s *Suppliers) Get(member string, fallback bool) *Supplier {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, counter := range s.counters {
		if counter.Member == member && counter.Fallback == fallback {
			return counter
		}
	}
	counter := &Supplier{Member: member, Fallback: fallback}
	s.counters = append(s.counters, counter)
	return counter
}

// Retain forgets the counters of zones that are members no longer.
func (s *Suppliers) Retain(isMember func(zone string) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counters = slices.DeleteFunc(s.counters, func(counter *Supplier) bool { return !isMember(counter.Member) })
}

// Report adds up the stripes.
func (s *Suppliers) Report() []report.Supplied {
	s.mu.Lock()
	defer s.mu.Unlock()
	var list []report.Supplied
	for _, counter := range s.counters {
		supplied := report.Supplied{Member: counter.Member, Fallback: counter.Fallback}
		for i := range counter.stripes {
			supplied.Replies += counter.stripes[i].Load()
		}
		list = append(list, supplied)
	}
	return list
}
