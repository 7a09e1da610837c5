package upstream

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/display"
	"github.com/zoneferry/zoneferry/internal/report"
)

const (
	// minHedgeDelay is far above a LAN's round trip and Consul's usual work,
	// and far below what a person notices.
	minHedgeDelay = 25 * time.Millisecond
	maxHedgeDelay = 400 * time.Millisecond
	// partialWait is how long a reply that may be partial waits for TCP.
	partialWait = 120 * time.Millisecond
	// When that wait ends stalled late, the process was held up, and the reply
	// may lie unread. It gets catchUp more, once.
	stalled, catchUp = 20 * time.Millisecond, 20 * time.Millisecond
	// linger lets a losing attempt finish, which saves its connection and
	// measures its server.
	linger = 250 * time.Millisecond
	// verdictWait is how long an NXDOMAIN waits for its server's first probe.
	verdictWait = 100 * time.Millisecond

	// Names that hang on a healthy server, as those of a datacenter that is cut
	// off do, would take every slot. With crowded of them taken, an exchange
	// that has been silent for hangAfter gives way. It looks every hangCheck.
	crowded   = MaxExchanges * 3 / 4
	hangAfter = 250 * time.Millisecond
	hangCheck = 50 * time.Millisecond

	maxPaths = 8 // tried for one question
	maxSends = 3 // on one path (RFC 9520 3.1)
)

var (
	errDenied    = errors.New("NXDOMAIN from an upstream that ACLs deny")
	errTruncated = errors.New("the reply needs TCP")
)

// hedge is one question's race between paths.
type hedge struct {
	pool              *Pool
	question          Question
	trace             *report.Trace
	started, deadline time.Time

	paths   []*path
	sends   [maxPaths]uint8
	spent   [maxPaths]bool // it gave a definite reply that was no use
	total   int
	open    []*attempt // oldest first
	done    chan *attempt
	nextAt  time.Time // when silence starts another attempt; zero for never
	tcpOnly bool      // UDP has said all that it can

	checkAt time.Time // when to see whether it hangs

	partial   *attempt
	partialAt time.Time // when to settle for it
	caughtUp  bool
	err       error
}

func (h *hedge) run() (Reply, error) {
	h.err, h.checkAt = errSilent, h.started.Add(hangAfter)
	defer h.release()
	first := h.prepare(h.started)
	if first.err != nil || !h.pool.begin(first, h.wakeAt()) {
		h.start(first)
	} else if h.pool.run(first); h.settle(first) {
		return h.reply(first), nil
	}
	timer := time.NewTimer(time.Until(h.wakeAt()))
	defer timer.Stop()
	for len(h.open) > 0 && (h.partial == nil || h.hopeOfTCP()) {
		select {
		case a := <-h.done:
			if h.settle(a) {
				return h.reply(a), nil
			}
		case <-timer.C:
			if !h.silence() {
				return h.giveUp()
			}
		}
		timer.Reset(time.Until(h.wakeAt()))
	}
	return h.giveUp()
}

func (h *hedge) wakeAt() time.Time {
	at := h.deadline
	for _, t := range [...]time.Time{h.nextAt, h.partialAt, h.checkAt} {
		if !t.IsZero() && t.Before(at) {
			at = t
		}
	}
	return at
}

// silence acts on the timer, and reports whether to go on waiting.
func (h *hedge) silence() bool {
	now := time.Now()
	if h.partial != nil && !h.caughtUp && now.Sub(h.partialAt) > stalled {
		h.partialAt, h.caughtUp = now.Add(catchUp), true
	}
	if !now.Before(h.deadline) || h.partial != nil && !now.Before(h.partialAt) {
		return false
	}
	if !now.Before(h.checkAt) {
		if h.checkAt = now.Add(hangCheck); len(h.pool.slots) >= crowded && h.hangs(now) {
			return false
		}
	}
	if h.nextAt.IsZero() || now.Before(h.nextAt) {
		return true
	}
	for _, a := range h.open {
		a.path.doubt()
	}
	if h.launch() {
		h.pool.hedges.Add(1)
	}
	return true
}

// hangs reports whether a server has been answering others, and far sooner.
func (h *hedge) hangs(now time.Time) bool {
	return slices.ContainsFunc(h.open, func(a *attempt) bool {
		return time.Duration(a.path.heard.Load()) > h.started.Sub(h.pool.born) && now.Sub(h.started) > 8*time.Duration(a.path.rtt.Load())
	})
}

// next picks the path with the fewest sends, or -1.
func (h *hedge) next() int {
	best := -1
	for i, path := range h.paths {
		switch {
		case h.sends[i] == maxSends, h.tcpOnly && !path.tcp:
		case h.partial != nil && path.blocked.Load():
		// Behind a balancer a fresh socket may reach a better server, so even
		// a refusal earns retries while there has been little else to try.
		case h.spent[i] && h.total >= maxSends:
		case best < 0 || h.sends[i] < h.sends[best]:
			best = i
		}
	}
	return best
}

// launch starts the next attempt, if there is one to start.
func (h *hedge) launch() bool {
	a := h.prepare(time.Now())
	if a != nil {
		h.start(a)
	}
	return a != nil
}

func (h *hedge) start(a *attempt) {
	if h.done == nil {
		h.done = make(chan *attempt, len(h.paths)*maxSends)
	}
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

// prepare makes the next attempt, or returns nil.
func (h *hedge) prepare(now time.Time) *attempt {
	h.nextAt = time.Time{}
	i := h.next()
	if i < 0 {
		return nil
	}
	p := h.pool
	if last := len(h.open) - 1; last >= 1 && p.busy.Load() >= spareSockets {
		h.open[last].endBy(now)
		h.open = h.open[:last]
	}
	a := newAttempt(h.paths[i], h.question, h.sends[i] > 0, h.deadline)
	h.sends[i]++
	h.total++
	if h.open == nil {
		h.open = a.alone[:0]
	}
	h.open = append(h.open, a)
	if next := h.next(); next >= 0 {
		// Three round trips cover a handshake and a query. Asking the same
		// path again is less likely to help, and waits four times longer.
		delay := min(max(3*time.Duration(a.path.rtt.Load()), minHedgeDelay), maxHedgeDelay)
		h.nextAt = now.Add(min(delay<<(2*h.sends[next]), maxHedgeDelay))
	}
	if h.trace != nil {
		h.trace.Add(report.StepAttempt, "asking %s", a.path)
	}
	a.path.attempts.Add(1)
	p.busy.Add(1)
	return a
}

// settle takes in a finished attempt, and reports whether it is the answer.
func (h *hedge) settle(a *attempt) bool {
	i := slices.Index(h.open, a)
	if i >= 0 {
		h.open = slices.Delete(h.open, i, i+1)
	} else if a.err != nil {
		return false // ended early, to free its socket
	}
	if a.err == nil && a.reply.Rcode == dns.RcodeNameError && h.denied(a.path.server) {
		a.err = errDenied
	}
	if a.err != nil {
		h.fail(a)
		return false
	}
	if h.trace != nil {
		h.trace.Add(report.StepAttempt, "%s answered %s in %s; records: %d",
			a.path, dns.RcodeToString[a.reply.Rcode], display.Millis(a.rtt.Seconds()), len(a.reply.Answer))
	}
	if a.path.tcp || !h.short(a) {
		return true
	}
	h.tcpOnly, h.err = true, errTruncated
	if len(a.reply.Answer) > 0 && h.partial == nil {
		// A service that is slow to list over UDP is slower still over TCP,
		// and a distant server needs a handshake first.
		h.partial, h.partialAt = a, time.Now().Add(max(partialWait-time.Since(h.started), 3*a.rtt))
	}
	if !h.hopeOfTCP() {
		h.launch()
	}
	return false
}

func (h *hedge) fail(a *attempt) {
	problem := describe(a.err)
	if h.trace != nil {
		h.trace.Add(report.StepAttempt, "%s failed: %s", a.path, problem)
	}
	a.path.failures.Add(1)
	a.path.doubt()
	if errors.Is(a.err, os.ErrDeadlineExceeded) {
		return
	}
	h.spent[slices.Index(h.paths, a.path)] = true
	// What a server said explains more than a transport that failed after it.
	if rcode := RcodeError(0); errors.As(a.err, &rcode) {
		h.err = rcode
	} else if !errors.As(h.err, &rcode) {
		h.err = errors.New(problem)
	}
	h.launch()
}

// denied reports whether an NXDOMAIN from s should yield to another server.
func (h *hedge) denied(s *server) bool {
	servers := *h.pool.servers.Load()
	if h.pool.cfg.Dialect.Denial == "" || len(servers) < 2 {
		return false
	}
	select {
	case <-s.judged:
	default:
		select {
		case <-s.judged:
		case <-time.After(min(verdictWait, time.Until(h.deadline))):
		}
	}
	return s.denied.Load() && anyPasses(servers) && slices.ContainsFunc(h.paths, func(p *path) bool { return !p.server.denied.Load() })
}

// short reports whether records may be missing from a's reply.
func (h *hedge) short(a *attempt) bool {
	trimmed := h.pool.cfg.Dialect.Trimmed
	return a.reply.Truncated || trimmed != nil && trimmed(a.reply, a.size, a.path.tcp)
}

// hopeOfTCP reports whether a TCP attempt is open that may yet succeed.
func (h *hedge) hopeOfTCP() bool {
	return slices.ContainsFunc(h.open, func(a *attempt) bool { return a.path.tcp && !a.path.blocked.Load() })
}

func (h *hedge) reply(a *attempt) Reply {
	short := h.short(a)
	return Reply{Msg: a.reply, Partial: short && !a.path.tcp, Capped: short && a.path.tcp, Denied: a.path.server.denied.Load()}
}

func (h *hedge) giveUp() (Reply, error) {
	if h.partial != nil {
		return h.reply(h.partial), nil
	}
	return Reply{}, h.err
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
