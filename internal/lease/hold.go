package lease

import (
	"maps"
	"math/rand/v2"
	"sync"
	"time"
)

// Holder keeps data in another process, and so has to be told of a change.
type Holder struct {
	// Ended is given the number that [Stamp.Hold] returned. It must not block.
	Ended func(topic uint64)
}

// holders is who has to be told of a topic's next change.
type holders struct {
	mu    sync.Mutex
	id    uint64
	until map[*Holder]time.Time
}

// Hold promises to tell h if the stamp ends before a time. It fails if the
// stamp has ended already.
func (s Stamp) Hold(h *Holder, until time.Time) (topic uint64, ok bool) {
	hs := &s.Topic.holders
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if !s.Current() {
		return 0, false
	}
	if hs.until == nil {
		hs.id, hs.until = rand.Uint64(), map[*Holder]time.Time{}
	}
	if until.After(hs.until[h]) {
		hs.until[h] = until
	}
	return hs.id, true
}

// Holders counts those whose time has not run out, and forgets the others.
func (t *Topic) Holders(now time.Time) int {
	hs := &t.holders
	hs.mu.Lock()
	defer hs.mu.Unlock()
	maps.DeleteFunc(hs.until, func(_ *Holder, until time.Time) bool { return now.After(until) })
	return len(hs.until)
}

func (hs *holders) tell() {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for h := range hs.until {
		h.Ended(hs.id)
	}
	clear(hs.until)
}
