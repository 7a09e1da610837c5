package report

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// The kinds of [Step].
const (
	StepRoute   = "route"
	StepRename  = "rename"
	StepCache   = "cache"
	StepAttempt = "attempt"
	StepExport  = "export"
	StepAddress = "address"
	StepMember  = "member"
)

// Step is one thing that happened to a query.
type Step struct {
	AtSeconds float64 `json:"at_seconds"`
	Kind      string  `json:"kind"`
	Text      string  `json:"text"`
}

// Trace collects the steps of one query, from any goroutine. A nil Trace
// collects nothing, but a caller on a hot path should check first: building
// the arguments allocates.
type Trace struct {
	started time.Time
	mu      sync.Mutex
	steps   []Step
}

// NewTrace starts the clock.
func NewTrace() *Trace { return &Trace{started: time.Now()} }

// Add records a step.
func (t *Trace) Add(kind, format string, args ...any) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.steps = append(t.steps, Step{time.Since(t.started).Seconds(), kind, fmt.Sprintf(format, args...)})
}

// Steps returns the steps so far.
func (t *Trace) Steps() []Step {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.steps)
}

// ExplainRequest is a query to be explained.
type ExplainRequest struct {
	Name, Type string
	Client     netip.Addr
	// As is a name in a peer's certificate, or "anonymous". If it is set, the
	// query is answered as it would be for that outsider.
	As string
	// Fresh bypasses the cache.
	Fresh bool
}

// Explanation is one real query, and what happened to it.
type Explanation struct {
	Name    string  `json:"name"`
	Type    string  `json:"type"`
	Steps   []Step  `json:"steps"`
	Seconds float64 `json:"duration_seconds"`
	Rcode   string  `json:"rcode"`
	Reason  string  `json:"reason,omitempty"` // the reply's Extended DNS Error
	Verdict Verdict `json:"verdict"`
	// The records, in zone-file form.
	Answer     []string `json:"answer"`
	Authority  []string `json:"authority"`
	Additional []string `json:"additional"`
}
