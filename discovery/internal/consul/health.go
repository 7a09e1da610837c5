package consul

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/zoneferry/zoneferry/internal/backoff"
	"github.com/zoneferry/zoneferry/internal/report"
)

const (
	accessEvery = 3 * time.Second
	// A failed request is retried after firstBackoff, and then ever more slowly.
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 10 * time.Second

	// notReachedYet is the problem before the first check has finished.
	notReachedYet = "not reached yet"
)

// apiHealth decides whether watches can be trusted. They can while the API
// shows a leader and our token can see services.
type apiHealth struct {
	client *client
	log    *slog.Logger

	mu          sync.Mutex
	datacenters []string             // replaced whole, never changed in place
	leaderSeen  map[string]time.Time // by datacenter; "" is the API's own

	// Each of these is a problem in words, or empty.
	leaderProblem  string // why the API showed no leader
	aclProblem     string // why the token cannot see services
	accessProblem  string // why no check of the token has succeeded yet
	currentProblem string // the one that evaluate last chose
}

func newAPIHealth(client *client, log *slog.Logger) *apiHealth {
	return &apiHealth{
		client:         client,
		log:            log,
		leaderSeen:     map[string]time.Time{},
		leaderProblem:  notReachedYet,
		accessProblem:  notReachedYet,
		currentProblem: notReachedYet,
	}
}

// knownDatacenters returns the API's list, or nil. The caller must not change it.
func (h *apiHealth) knownDatacenters() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.datacenters
}

// followAccess repeats the check of the token until ctx ends.
func (h *apiHealth) followAccess(ctx context.Context) {
	var retry backoff.Backoff
	for {
		wait := accessEvery
		if err := h.checkAccess(ctx); err != nil {
			h.noteAccessFailure(err)
			wait = retry.Next(firstBackoff, maxBackoff)
		} else {
			retry.Reset()
		}
		if !backoff.Sleep(ctx, wait) {
			return
		}
	}
}

// checkAccess records whether the token can see services, and which
// datacenters there are.
func (h *apiHealth) checkAccess(ctx context.Context) error {
	aclProblem, err := h.findACLProblem(ctx)
	if err != nil {
		return err
	}
	var datacenters []string
	if aclProblem == "" {
		// Catalog().Datacenters takes no context, and so could hang.
		err := getJSON(ctx, h.client.control, "/v1/catalog/datacenters", api.QueryOptions{}, &datacenters)
		if err != nil {
			return err
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.datacenters = datacenters
	h.aclProblem = aclProblem
	h.accessProblem = ""
	return nil
}

// findACLProblem asks for Consul's own service, which always has an instance.
// A token with too few rights gets an empty list and no error.
func (h *apiHealth) findACLProblem(ctx context.Context) (string, error) {
	const remedy = `; it needs read on service_prefix "" and node_prefix ""`
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := api.QueryOptions{AllowStale: true}
	servers, meta, err := h.client.control.Health().Service("consul", "", false, options.WithContext(ctx))
	switch {
	case statusOf(err) == http.StatusForbidden:
		return "Consul does not accept the token" + remedy, nil
	case err != nil:
		return "", err
	case len(servers) == 0 || meta.ResultsFilteredByACLs:
		return "ACLs hide services from the token" + remedy, nil
	}
	return "", nil
}

// noteAccessFailure records err only if no check has succeeded yet. After one
// has, its result stands until the next.
func (h *apiHealth) noteAccessFailure(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.accessProblem != "" {
		h.accessProblem = describe(err)
	}
}

// evaluate reports whether watches can be trusted now, and logs any change.
func (h *apiHealth) evaluate() (healthy bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	problem := cmp.Or(h.aclProblem, h.accessProblem)
	if !h.hasLeaderLocked("") {
		problem = cmp.Or(h.leaderProblem, "no reply in time")
	}
	previous := h.currentProblem
	h.currentProblem = problem

	firstProblem := previous == "" || previous == notReachedYet
	switch {
	case problem == previous || problem == notReachedYet:
	case problem == "":
		h.log.Info("following the Consul API", "address", h.client.address)
	case firstProblem || problem == h.aclProblem:
		h.log.Warn("cannot follow the Consul API; answers are kept for cache.hold only",
			"address", h.client.address, "problem", problem)
	}
	return problem == ""
}

// state returns the result of the last evaluation, as the status shows it.
func (h *apiHealth) state() (state, problem string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch h.currentProblem {
	case "":
		return report.Up, ""
	case h.aclProblem:
		return report.Denied, h.currentProblem
	}
	return report.Down, h.currentProblem
}
