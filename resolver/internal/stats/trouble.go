package stats

import (
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// episodeGap is the calm after which the same trouble is logged again.
const episodeGap = 30 * time.Second

// Trouble counts something that should be rare, and keeps it from flooding the
// log. Its times are on any one monotonic clock.
type Trouble struct {
	count atomic.Uint64
	last  atomic.Int64
}

// Count returns how often the trouble has happened.
func (t *Trouble) Count() uint64 { return t.count.Load() }

// Note counts one occurrence, and logs it if it begins an episode.
func (t *Trouble) Note(log *slog.Logger, now time.Duration, message string) {
	last := time.Duration(t.last.Swap(int64(now)))
	isFirst := t.count.Add(1) == 1
	if isFirst || now-last > episodeGap {
		log.Warn(message)
	}
}

// NotePanic counts a panic, and logs its stack at most once a second. A client
// that has found a panic can repeat it at will.
func (t *Trouble) NotePanic(log *slog.Logger, now time.Duration, value any) {
	t.count.Add(1)
	last := t.last.Load()
	due := last == 0 || now-time.Duration(last) > time.Second
	if due && t.last.CompareAndSwap(last, int64(now)) {
		log.Error("a query panicked and got SERVFAIL; please report this", "panic", value, "stack", string(debug.Stack()))
	}
}
