package benchmarks

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/sample"
	"github.com/zoneferry/zoneferry/test/internal/measure"
)

// versioned is a service's one instance, at an address that ends in its version.
func versioned(service, version int) sample.Instance {
	name := fmt.Sprint("s", service)
	return sample.Instance{Service: name, Node: name, NodeAddress: fmt.Sprint("10.9.0.", version), Port: 8080}
}

func firstVersions(services int) (all []sample.Instance) {
	for service := range services {
		all = append(all, versioned(service, 0))
	}
	return all
}

// history is when each service changed, and what clients were told of it.
// One goroutine may call changing while another calls saw.
type history struct {
	start      time.Time
	changes    [][]time.Duration // by service, when the write of version i+1 began
	replies    []sighting
	unanswered int
}

type sighting struct {
	service, version int
	at               time.Duration
}

// freshness is the outcome of one run.
type freshness struct {
	hits, queries, unanswered, connections int
	// visible has, for each change and sorted, the time until the first new
	// answer that no old one followed.
	visible   []time.Duration
	aged, lag time.Duration // aged is the furthest that any reply was out of date
}

func (f freshness) visibleAt(percentile int) time.Duration {
	return f.visible[(len(f.visible)*percentile+99)/100-1]
}

func newHistory(services, queries int) *history {
	return &history{start: time.Now(), changes: make([][]time.Duration, services), replies: make([]sighting, 0, queries)}
}

// changing returns the version that is about to be written.
func (h *history) changing(service int) int {
	h.changes[service] = append(h.changes[service], time.Since(h.start))
	return len(h.changes[service])
}

func (h *history) saw(service int, r measure.Result) {
	var reply dns.Msg
	if r.Answered() && reply.Unpack(r.Reply) == nil {
		if a, ok := reply.Answer[0].(*dns.A); ok {
			h.replies = append(h.replies, sighting{service, int(a.A.To4()[3]), time.Since(h.start)})
			return
		}
	}
	h.unanswered++
}

func (h *history) judge() freshness {
	f := freshness{unanswered: h.unanswered}
	// A change that never shows counts as lasting to the end of the run.
	end := time.Since(h.start)
	shown := make([][]time.Duration, len(h.changes))
	for service, changes := range h.changes {
		shown[service] = slices.Repeat([]time.Duration{end}, len(changes))
	}
	for _, r := range h.replies {
		for i, began := range h.changes[r.service] {
			if r.version > i {
				shown[r.service][i] = min(shown[r.service][i], r.at)
			} else {
				shown[r.service][i], f.aged = end, max(f.aged, r.at-began)
			}
		}
	}
	for service, changes := range h.changes {
		for i, began := range changes {
			f.visible = append(f.visible, shown[service][i]-began)
		}
	}
	slices.Sort(f.visible)
	return f
}

func TestAChangeIsVisibleOnlyOnceOldAnswersStop(t *testing.T) {
	h := history{
		start:   time.Now(),
		changes: [][]time.Duration{{100}, {200}},
		replies: []sighting{{0, 0, 90}, {0, 1, 110}, {0, 0, 130}, {0, 1, 150}, {0, 1, 170}, {1, 1, 205}},
	}
	if f := h.judge(); f.aged != 30 || f.visibleAt(50) != 5 || f.visibleAt(99) != 50 {
		t.Errorf("got %+v", f)
	}
}
