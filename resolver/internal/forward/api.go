package forward

import (
	"context"
	"errors"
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

// Fetch answers a service's name with an entry that holds its instances, and the
// zone's own name with one that holds the list of services.
func (a API) Fetch(q source.Question) (source.Result, error) {
	terms := a.track(a.newRenaming(&q).inner)
	ctx, cancel := context.WithDeadline(context.Background(), q.Deadline)
	defer cancel()
	q.Trace.Add(report.StepAttempt, "asking the API")
	res := source.Result{Extra: new(cache.Extra)}
	res.Stamps = terms.Stamps
	var err error
	switch {
	case terms.Instances != nil:
		res.Extra.Instances, res.Leased, err = terms.Instances(ctx)
	case terms.Catalog != nil:
		res.Extra.Catalog, err = terms.Catalog(ctx)
	default:
		err = errors.New("the API cannot be asked about this name")
	}
	if err != nil {
		return source.Result{}, fmt.Errorf("cluster %s: %w", a.cfg.Name, err)
	}
	return res, nil
}
