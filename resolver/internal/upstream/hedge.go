package upstream

import (
	"slices"
	"time"

	"github.com/zoneferry/zoneferry/internal/report"
)

const (
	// If the wait for TCP ends more than stallThreshold late, the process was
	// stalled, and the reply may lie unread. The wait is then extended, once.
	stallThreshold = 20 * time.Millisecond
	stallExtension = 20 * time.Millisecond

	// linger lets a losing attempt finish, which saves its connection and
	// measures its server.
	linger = 250 * time.Millisecond

	// Some names hang on a healthy server, such as those of a datacenter that is
	// cut off. They could take every slot. So when crowded slots are taken, an
	// exchange that has hung for hangAfter is cancelled.
	crowded        = MaxExchanges * 3 / 4
	hangAfter      = 250 * time.Millisecond
	hangCheckEvery = 50 * time.Millisecond
)

// hedge is one question's race between paths. This file has its loop and its
// timers, launch.go starts its attempts, and settle.go takes their outcomes.
type hedge struct {
	pool              *Pool
	question          Question
	trace             *report.Trace
	started, deadline time.Time

	paths      []*path
	sends      [maxPaths]uint8 // attempts so far on each path
	failed     [maxPaths]bool  // the path gave an error or a bad reply; silence does not count
	totalSends int
	tcpOnly    bool // a UDP reply lacked records, so only TCP can do better

	open []*attempt // oldest first
	done chan *attempt

	hedgeAt     time.Time // when silence starts another attempt; zero for never
	hangCheckAt time.Time

	partial   *attempt  // a UDP reply that may lack records
	partialAt time.Time // when to stop waiting for TCP, and return partial
	extended  bool      // partialAt has been moved once

	err error // to return if nothing answers
}

func (h *hedge) run() (Reply, error) {
	h.err = errSilent
	h.hangCheckAt = h.started.Add(hangAfter)
	defer h.release()

	first := h.prepare(h.started)
	if first.err == nil && h.pool.tryPooled(first, h.wakeAt()) {
		h.pool.run(first)
		if h.settle(first) {
			return h.reply(first), nil
		}
	} else {
		h.start(first)
	}

	timer := time.NewTimer(time.Until(h.wakeAt()))
	defer timer.Stop()
	for len(h.open) > 0 && (h.partial == nil || h.awaitingTCP()) {
		select {
		case a := <-h.done:
			if h.settle(a) {
				return h.reply(a), nil
			}
		case <-timer.C:
			if !h.onTimer() {
				return h.giveUp()
			}
		}
		timer.Reset(time.Until(h.wakeAt()))
	}
	return h.giveUp()
}

// wakeAt returns the earliest time at which onTimer has something to do.
func (h *hedge) wakeAt() time.Time {
	at := h.deadline
	for _, t := range [...]time.Time{h.hedgeAt, h.partialAt, h.hangCheckAt} {
		if !t.IsZero() && t.Before(at) {
			at = t
		}
	}
	return at
}

// onTimer does whatever is due, and reports whether to go on waiting.
func (h *hedge) onTimer() bool {
	now := time.Now()
	if h.partial != nil && !h.extended && now.Sub(h.partialAt) > stallThreshold {
		h.partialAt = now.Add(stallExtension)
		h.extended = true
	}
	due := func(t time.Time) bool { return !now.Before(t) }
	if due(h.deadline) || h.partial != nil && due(h.partialAt) {
		return false
	}
	if due(h.hangCheckAt) {
		h.hangCheckAt = now.Add(hangCheckEvery)
		if len(h.pool.slots) >= crowded && h.hangs(now) {
			return false
		}
	}
	if !h.hedgeAt.IsZero() && due(h.hedgeAt) {
		for _, a := range h.open {
			a.path.doubt()
		}
		if h.launch() {
			h.pool.hedges.Add(1)
		}
	}
	return true
}

// hangs reports whether the exchange has waited eight round trips on a path
// that has answered other questions meanwhile.
func (h *hedge) hangs(now time.Time) bool {
	return slices.ContainsFunc(h.open, func(a *attempt) bool {
		lastAnswer := h.pool.born.Add(time.Duration(a.path.lastAnswer.Load()))
		return lastAnswer.After(h.started) && now.Sub(h.started) > 8*a.path.roundTrip()
	})
}

// release winds up the attempts that are still open.
func (h *hedge) release() {
	for _, a := range h.open {
		end := time.Now()
		if h.pool.busy.Load() < spareSockets {
			end = end.Add(linger)
		}
		a.endBy(end)
	}
}
