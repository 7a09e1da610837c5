package upstream

import (
	"time"

	"github.com/zoneferry/zoneferry/internal/report"
)

const (
	// minHedgeDelay is far above a LAN's round trip and a server's usual work,
	// and far below what a person notices.
	minHedgeDelay = 25 * time.Millisecond
	maxHedgeDelay = 400 * time.Millisecond

	maxPaths = 8 // tried for one question
	maxSends = 3 // on one path (RFC 9520 3.1)
)

// nextPath returns the index of the usable path with the fewest sends, or -1.
func (h *hedge) nextPath() int {
	best := -1
	for i := range h.paths {
		if h.usable(i) && (best < 0 || h.sends[i] < h.sends[best]) {
			best = i
		}
	}
	return best
}

// usable reports whether path i may get another attempt.
func (h *hedge) usable(i int) bool {
	path := h.paths[i]
	switch {
	case h.sends[i] == maxSends:
		return false
	case h.tcpOnly && !path.tcp:
		return false
	case h.partial != nil && path.blocked.Load():
		return false
	case h.failed[i]:
		// Behind a balancer a new socket may reach a better server. So a path
		// that has failed is tried again, if there have been few attempts in all.
		return h.totalSends < maxSends
	}
	return true
}

// launch starts the next attempt, and reports whether there was one to start.
func (h *hedge) launch() bool {
	a := h.prepare(time.Now())
	if a != nil {
		h.start(a)
	}
	return a != nil
}

// start runs a in a goroutine, which ends by the attempt's deadline.
func (h *hedge) start(a *attempt) {
	if h.done == nil {
		h.done = make(chan *attempt, len(h.paths)*maxSends)
	}
	// The goroutine must not refer to h, which would then move to the heap.
	p, done := h.pool, h.done
	go func() {
		p.run(a)
		done <- a
	}()
}

// run finishes an attempt that was counted as busy.
func (p *Pool) run(a *attempt) {
	p.send(a)
	p.busy.Add(-1)
}

// prepare makes the next attempt and sets the time of the one after it. It
// returns nil if no path is usable.
func (h *hedge) prepare(now time.Time) *attempt {
	h.hedgeAt = time.Time{}
	i := h.nextPath()
	if i < 0 {
		return nil
	}
	// When sockets are scarce an exchange gets two: its oldest and its newest.
	if last := len(h.open) - 1; last >= 1 && h.pool.busy.Load() >= spareSockets {
		h.open[last].endBy(now)
		h.open = h.open[:last]
	}
	a := newAttempt(h.paths[i], h.question, h.deadline)
	a.fresh = h.sends[i] > 0
	h.sends[i]++
	h.totalSends++
	if h.open == nil {
		h.open = a.listRoom[:0]
	}
	h.open = append(h.open, a)
	if next := h.nextPath(); next >= 0 {
		h.hedgeAt = now.Add(hedgeDelay(a.path.roundTrip(), h.sends[next]))
	}
	if h.trace != nil {
		h.trace.Add(report.StepAttempt, "asking %s", a.path)
	}
	a.path.attempts.Add(1)
	h.pool.busy.Add(1)
	return a
}

// hedgeDelay returns how long to wait on a path with this round trip before
// trying one that has had earlierSends.
func hedgeDelay(rtt time.Duration, earlierSends uint8) time.Duration {
	// Three round trips cover a handshake and a query.
	delay := min(max(3*rtt, minHedgeDelay), maxHedgeDelay)
	// Asking a path again is less likely to help, so each repeat waits four
	// times as long.
	return min(delay<<(2*earlierSends), maxHedgeDelay)
}
