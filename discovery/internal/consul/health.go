package consul

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/zoneferry/zoneferry/internal/backoff"
)

const (
	// leaderWindow is how recently the API must have shown a leader. A blocking
	// query that is blackholed looks just like one that has nothing to report.
	leaderWindow = 2 * time.Second
	leaderEvery  = 500 * time.Millisecond
	// requestTimeout is half the window, so that an API too slow to keep the
	// window open is steadily down instead of flapping.
	requestTimeout = time.Second
	accessEvery    = 3 * time.Second
	maxBackoff     = 10 * time.Second

	starting = "not reached yet"
)

var errNoLeader = errors.New("the cluster has no leader")

// briefly runs a request that is not meant to block.
func briefly[T any](ctx context.Context, options api.QueryOptions, request func(*api.QueryOptions) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return request(options.WithContext(ctx))
}

// askLeader records whether a datacenter shows a leader.
func (w *Watcher) askLeader(ctx context.Context, datacenter string) error {
	asked := time.Now()
	leader, err := briefly(ctx, api.QueryOptions{Datacenter: datacenter}, w.client.control.Status().LeaderWithQueryOptions)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err != nil:
		return err
	case leader == "":
		delete(w.leaderSeen, datacenter)
		return errNoLeader
	}
	w.leaderSeen[datacenter] = asked
	return nil
}

// leads reports whether a datacenter has shown a leader lately, with a margin
// for the scheduler's tick. The caller holds mu.
func (w *Watcher) leads(datacenter string) bool {
	return time.Since(w.leaderSeen[datacenter]) < leaderWindow-tick
}

func (w *Watcher) followLeader(ctx context.Context) {
	var retry backoff.Backoff
	for {
		asked := time.Now()
		err := w.askLeader(ctx, "")
		wait := leaderEvery - time.Since(asked)
		w.mu.Lock()
		if err == nil {
			w.unreachable = ""
			retry.Reset()
		} else if w.unreachable = describe(err); !w.leads("") {
			wait = retry.Next(leaderEvery, maxBackoff)
		}
		w.mu.Unlock()
		if !backoff.Sleep(ctx, wait) {
			return
		}
	}
}

// followRemoteLeaders does the same for the other datacenters in demand, on one
// connection. Those that have failed back off, and a round tries only one of
// them: two silences would outlast the window of the rest.
func (w *Watcher) followRemoteLeaders(ctx context.Context) {
	type failure struct {
		retry backoff.Backoff
		until time.Time
	}
	failed := map[string]*failure{}
	for began := time.Now(); backoff.Sleep(ctx, leaderEvery-time.Since(began)); {
		began = time.Now()
		remotes, turn := w.remotesInDemand(), ""
		maps.DeleteFunc(failed, func(datacenter string, _ *failure) bool { return !slices.Contains(remotes, datacenter) })
		for datacenter, f := range failed {
			if began.After(f.until) && (turn == "" || f.until.Before(failed[turn].until)) {
				turn = datacenter
			}
		}
		for _, datacenter := range remotes {
			f := failed[datacenter]
			if f != nil && datacenter != turn {
				continue
			}
			if delete(failed, datacenter); w.askLeader(ctx, datacenter) != nil {
				f = cmp.Or(f, new(failure))
				f.until, failed[datacenter] = time.Now().Add(f.retry.Next(leaderEvery, maxBackoff)), f
			}
		}
	}
}

func (w *Watcher) remotesInDemand() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var remotes []string
	for _, s := range slices.AppendSeq(w.candidates.Values(), maps.Values(w.watched)) {
		if dc := s.key.datacenter; s.wanted && slices.Contains(w.datacenters, dc) && !slices.Contains(remotes, dc) {
			remotes = append(remotes, dc)
		}
	}
	return remotes
}

// followAccess checks that our token can see services. One with too few rights
// gets an empty list and no error, but Consul's own service is never empty.
func (w *Watcher) followAccess(ctx context.Context) {
	var retry backoff.Backoff
	for {
		datacenters, blind, err := w.askAccess(ctx)
		wait := accessEvery
		w.mu.Lock()
		if err == nil {
			retry.Reset()
			w.datacenters, w.blind, w.unchecked = datacenters, blind, ""
		} else if wait = retry.Next(leaderEvery, maxBackoff); w.unchecked != "" {
			w.unchecked = describe(err)
		}
		w.mu.Unlock()
		if !backoff.Sleep(ctx, wait) {
			return
		}
	}
}

func (w *Watcher) askAccess(ctx context.Context) (datacenters []string, blind string, err error) {
	const remedy = `; it needs read on service_prefix "" and node_prefix ""`
	visible, err := briefly(ctx, api.QueryOptions{AllowStale: true}, func(options *api.QueryOptions) (bool, error) {
		servers, meta, err := w.client.control.Health().Service("consul", "", false, options)
		return len(servers) > 0 && !meta.ResultsFilteredByACLs, err
	})
	switch {
	case statusOf(err) == http.StatusForbidden:
		return nil, "Consul does not accept the token" + remedy, nil
	case err != nil:
		return nil, "", err
	case !visible:
		return nil, "ACLs hide services from the token" + remedy, nil
	}
	// Catalog().Datacenters takes no context, and so could hang.
	_, err = briefly(ctx, api.QueryOptions{}, func(options *api.QueryOptions) (*api.QueryMeta, error) {
		return w.client.control.Raw().Query("/v1/catalog/datacenters", &datacenters, options)
	})
	return datacenters, "", err
}

// problem says why nothing can be watched, or "". It logs each change of that.
// The caller holds mu.
func (w *Watcher) problem() string {
	problem := cmp.Or(w.blind, w.unchecked)
	if !w.leads("") {
		problem = cmp.Or(w.unreachable, "no reply in time")
	}
	switch was := w.reported; {
	case problem == starting:
	case problem == "" && was != "":
		w.log.Info("following the Consul API", "address", w.client.address)
	case problem != "" && (was == "" || was == starting || problem == w.blind && was != problem):
		w.log.Warn("cannot follow the Consul API; answers are kept for cache.hold only", "address", w.client.address, "problem", problem)
	}
	w.reported = problem
	return problem
}
