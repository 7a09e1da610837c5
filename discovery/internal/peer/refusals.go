package peer

import (
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/zoneferry/zoneferry/internal/display"
	"github.com/zoneferry/zoneferry/internal/report"
)

const (
	keptRefusals = 64
	// loggedPerMinute keeps a peer from filling the log with many different
	// refusals.
	loggedPerMinute = 30
)

// refusal is a failure that is the other side's fault, and will not go away soon.
type refusal struct{ reason string }

func (r refusal) Error() string { return r.reason }

// refusals counts what peers were refused, and logs each different one once.
type refusals struct {
	log *slog.Logger

	mu     sync.Mutex
	count  uint64
	latest *simplelru.LRU[refusalKey, time.Time]
	minute time.Time
	logged int
}

type refusalKey struct{ from, reason string }

func newRefusals(log *slog.Logger) *refusals {
	latest, _ := simplelru.NewLRU[refusalKey, time.Time](keptRefusals, nil) // fails only for a size below 1
	return &refusals{log: log, latest: latest}
}

func (r *refusals) add(from, reason string) {
	key := refusalKey{from: display.Text(from), reason: display.Text(reason)}
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.minute) > time.Minute {
		r.minute = now
		r.logged = 0
	}
	r.count++
	if !r.latest.Contains(key) && r.logged < loggedPerMinute {
		r.logged++
		r.log.Warn("refused a peer", "peer", key.from, "reason", key.reason)
	}
	r.latest.Add(key, now)
}

func (r *refusals) report() (uint64, []report.Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := []report.Refusal{}
	for _, key := range r.latest.Keys() {
		last, _ := r.latest.Peek(key)
		list = append(list, report.Refusal{From: key.from, Reason: key.reason, Last: last})
	}
	return r.count, list
}
