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
	// loggedPerMinute keeps a peer that varies its misdeeds from filling the log.
	loggedPerMinute = 30
)

// refusal is a failure that is the other side's fault, and will not mend soon.
type refusal struct{ reason string }

func (r refusal) Error() string { return r.reason }

// refusals counts what peers were refused, and logs each different one once.
type refusals struct {
	log *slog.Logger

	mu     sync.Mutex
	count  uint64
	latest *simplelru.LRU[[2]string, time.Time]
	minute time.Time
	logged int
}

func newRefusals(log *slog.Logger) *refusals {
	latest, _ := simplelru.NewLRU[[2]string, time.Time](keptRefusals, nil) // fails only for a size below 1
	return &refusals{log: log, latest: latest}
}

func (r *refusals) add(from, reason string) {
	key, now := [2]string{display.Text(from), display.Text(reason)}, time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.minute) > time.Minute {
		r.minute, r.logged = now, 0
	}
	if r.count++; !r.latest.Contains(key) && r.logged < loggedPerMinute {
		r.logged++
		r.log.Warn("refused a peer", "peer", key[0], "reason", key[1])
	}
	r.latest.Add(key, now)
}

func (r *refusals) report() (uint64, []report.Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := []report.Refusal{}
	for _, key := range r.latest.Keys() {
		last, _ := r.latest.Peek(key)
		list = append(list, report.Refusal{From: key[0], Reason: key[1], Last: last})
	}
	return r.count, list
}
