package forward

import (
	"context"
	"fmt"

	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/cache"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

// MaxAPIFetches is how many fetches an [API] takes at once. Most are answered by
// a watch, and the watcher limits the rest.
const MaxAPIFetches = 16

// API is the source that gives a service's instances from a cluster's API. As a
// source, it gets the cache, the leases and the stale data that DNS answers do.
type API struct{ *Source }

// Down is false: the state of the DNS servers says nothing of the API.
func (API) Down() bool { return false }

// Fetch answers a service's name with an entry that holds its instances.
func (a API) Fetch(q source.Question) (source.Result, error) {
	terms := a.track(a.newRenaming(&q).inner)
	if terms.Instances == nil {
		return source.Result{}, fmt.Errorf("cluster %s: the API cannot be asked about this name", a.cfg.Name)
	}
	ctx, cancel := context.WithDeadline(context.Background(), q.Deadline)
	defer cancel()
	q.Trace.Add(report.StepAttempt, "asking the API for the instances")
	instances, leased, err := terms.Instances(ctx)
	if err != nil {
		return source.Result{}, fmt.Errorf("cluster %s: %w", a.cfg.Name, err)
	}
	res := source.Result{Extra: &cache.Extra{Instances: instances}}
	res.Stamps = terms.Stamps
	res.Leased = leased
	return res, nil
}
