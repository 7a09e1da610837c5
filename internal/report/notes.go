package report

import (
	"cmp"
	"fmt"
)

// Notes is one line on the API, for the status command and the page.
func (a *API) Notes() string {
	notes := cmp.Or(a.Problem, a.UpstreamsProblem, fmt.Sprintf("%d of %d watches", len(a.Watches), a.MaxWatches))
	if a.WatchFailures > 0 {
		notes += fmt.Sprintf("; watch failures: %d", a.WatchFailures)
	}
	if a.WatchProblem != "" {
		notes += "; failing now: " + a.WatchProblem
	}
	return notes
}
