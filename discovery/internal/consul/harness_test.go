package consul

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/consul/api"
	"go.uber.org/goleak"

	"github.com/zoneferry/zoneferry/internal/lease"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scripted is an API without sockets, so that tests can run on virtual time.
// Every service has the same one instance.
type scripted struct {
	mu         sync.Mutex
	index      uint64
	check      api.HealthCheck
	node       api.Node
	service    api.AgentService
	near       string // of every prepared query
	changed    chan struct{}
	fail       func(path string) (status int) // 0 to answer, or silence
	requests   map[string][]time.Time         // by the last part of the path
	open, peak int                            // blocking queries
}

const silence = -1

func (s *scripted) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := path.Base(req.URL.Path)
	if dc := req.URL.Query().Get("dc"); dc != "" && s.fail(last+"@"+dc) == silence {
		last += "@" + dc
	}
	s.requests[last] = append(s.requests[last], time.Now())
	if index, _ := strconv.ParseUint(req.URL.Query().Get("index"), 10, 64); index >= s.index {
		changed := s.changed
		s.open++
		s.peak = max(s.peak, s.open)
		s.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(blockFor):
		case <-req.Context().Done():
		}
		s.mu.Lock()
		s.open--
	}
	reply := httptest.NewRecorder()
	reply.Header().Set("X-Consul-Index", fmt.Sprint(s.index))
	if status := s.fail(last); status == silence {
		s.mu.Unlock()
		<-req.Context().Done()
		s.mu.Lock()
	} else if status != 0 {
		reply.WriteHeader(status)
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	var body any = []api.ServiceEntry{{Node: &s.node, Service: &s.service, Checks: api.HealthChecks{&s.check}}}
	switch last {
	case "explain":
		body = map[string]any{"Query": api.PreparedQueryDefinition{ID: "id", Service: api.ServiceQuery{Near: s.near}}}
	case "leader":
		body = "10.0.0.1:8300"
	case "datacenters":
		body = []string{"dc1", "dc2", "dc3", "dc4"}
	}
	err := json.NewEncoder(reply).Encode(body)
	return reply.Result(), err
}

// edit changes the script, and lets the watcher act on it.
func (s *scripted) edit(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	synctest.Wait()
}

// write sets the check at an index, and wakes the blocking queries.
func (s *scripted) write(index uint64, status, output string) {
	s.edit(func() {
		s.index, s.check = index, api.HealthCheck{Status: status, Output: output, ModifyIndex: index}
		close(s.changed)
		s.changed = make(chan struct{})
	})
}

// bed is a watcher of a scripted API.
type bed struct {
	*Watcher
	t   *testing.T
	api *scripted
}

func virtually(t *testing.T, maxWatches int, test func(*testing.T, bed)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{
			index: 100, check: api.HealthCheck{Status: api.HealthPassing, ModifyIndex: 100}, changed: make(chan struct{}),
			fail: func(string) int { return 0 }, requests: map[string][]time.Time{},
		}
		c, err := api.NewClient(&api.Config{Address: "consul.invalid", Token: "unused", HttpClient: &http.Client{Transport: s}})
		if err != nil {
			t.Fatal(err)
		}
		w := start(Config{Domain: "consul.", MaxWatches: maxWatches, Upstreams: []string{"unused"}}, slog.New(slog.DiscardHandler), &client{control: c, watches: c})
		defer w.Close()
		time.Sleep(tick / 2) // so that the test never acts at the same instant as the scheduler
		test(t, bed{w, t, s})
	})
}

// ask does what the resolver does for a miss.
func (b bed) ask(service string) lease.Terms {
	terms := b.Track(service + ".service.consul.")
	terms.Stamp.Topic.Asked(0)
	return terms
}

// load asks for each service so many times a second.
func (b bed) load(d time.Duration, rates map[string]int) {
	for range d / time.Second {
		for service, rate := range rates {
			for range rate {
				b.ask(service)
			}
		}
		time.Sleep(time.Second)
	}
}

// leased returns the terms of a service once a watch covers it.
func (b bed) leased(service string) lease.Terms {
	b.t.Helper()
	b.load(2*time.Second, map[string]int{service: 2})
	terms := b.ask(service)
	if !terms.Covered || terms.Settling {
		b.t.Fatalf("%s has the terms %+v; the API is %+v", service, terms, b.Report())
	}
	return terms
}

func (b bed) wantWatches(want string) {
	b.t.Helper()
	var got []string
	for _, watch := range b.Report().Watches {
		got = append(got, watch.Service)
	}
	if strings.Join(got, " ") != want {
		b.t.Fatalf("watching %q, want %q", got, want)
	}
}
