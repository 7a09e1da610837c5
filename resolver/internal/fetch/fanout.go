package fetch

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

const (
	// maxFanOut bounds the questions that groups have out to their members. One
	// new name can be a question to each of 50 members. Unbounded, a flood of
	// such names would start thousands of goroutines, and the readers that serve
	// cached answers would wait behind them for a CPU.
	maxFanOut = 512
	// A name that has waited fanOutPatience for its turn is shed. It would have
	// too little time left for its members to answer.
	fanOutPatience = time.Second
)

// ErrOverloaded is the failure of a fetch that was shed. Stale data covers it.
const ErrOverloaded source.DataError = "too many queries are pending (limits.pending_queries)"

// FanOut is the permits that a group needs to ask many members at once.
type FanOut struct {
	engine  *Engine
	permits *semaphore.Weighted
}

// FanOut returns the permits for new names, or the separate ones for refreshing
// names that have had records.
func (e *Engine) FanOut(refresh bool) FanOut {
	if refresh {
		return FanOut{e, e.refreshPermits}
	}
	return FanOut{e, e.newNamePermits}
}

// Acquire waits for the permits to ask n members, for a fetch that has the given
// deadline. It returns how many it took, which is fewer for a huge group.
func (f FanOut) Acquire(n int, deadline time.Time) (taken int, err error) {
	taken = min(n, maxFanOut)
	ctx, cancel := context.WithDeadline(context.Background(), deadline.Add(fanOutPatience-derivedTimeout))
	defer cancel()
	// However late it is, a permit that nobody is waiting for may be used.
	if !f.permits.TryAcquire(int64(taken)) && f.permits.Acquire(ctx, int64(taken)) != nil {
		f.engine.noteShed()
		return 0, ErrOverloaded
	}
	return taken, nil
}

// Release gives back n permits.
func (f FanOut) Release(n int) { f.permits.Release(int64(n)) }
