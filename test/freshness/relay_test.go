package freshness

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"
)

// relay stands between the gateway and Consul's API, to record requests and to
// play the faults that a real Consul will not show on demand.
type relay struct {
	t    *testing.T
	addr string

	mu       sync.Mutex
	fault    fault
	requests []*http.Request
}

// fault handles a request in place of next, which is Consul.
type fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

func startRelay(t *testing.T, consul string) *relay {
	next := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: consul})
	next.Transport, next.ErrorLog = &http.Transport{DisableKeepAlives: true}, log.New(io.Discard, "", 0)
	r := &relay{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		fault := r.fault
		r.requests = append(r.requests, req.Clone(req.Context()))
		r.mu.Unlock()
		if fault != nil {
			fault(w, req, next)
		} else {
			next.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	r.addr = server.Listener.Addr().String()
	return r
}

// play applies a fault to later requests; nil ends it.
func (r *relay) play(f fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = f
}

func (r *relay) seen() []*http.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

func watchesWeb(r *http.Request) bool { return r.URL.Path == "/v1/health/service/web" }

func (r *relay) watches() int {
	return len(slices.DeleteFunc(r.seen(), func(r *http.Request) bool { return !watchesWeb(r) }))
}

// awaitWatch makes a change, and waits for the next query about web.
func (r *relay) awaitWatch(change func()) {
	r.t.Helper()
	before := r.watches()
	change()
	until(r.t, "the watch asks again", func() bool { return r.watches() > before })
}
