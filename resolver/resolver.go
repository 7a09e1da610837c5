// Package resolver holds all of the gateway's DNS policy: routing, renaming,
// repairs, caching and what to do when a source fails. It takes query bytes
// and gives reply bytes, and opens no listening socket. It never imports
// discovery or gateway.
package resolver

import (
	"hash/maphash"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zoneferry/zoneferry/internal/remote"
	"github.com/zoneferry/zoneferry/resolver/internal/cache"
)

// failureBytes bounds the cache of failures, which is apart from the answers
// so that an outage cannot evict the stale data that is needed to ride it out.
const failureBytes = 1 << 20

// Resolver answers queries. Its methods may be called from any goroutine.
type Resolver struct {
	log      *slog.Logger
	born     time.Time
	seed     maphash.Seed
	table    atomic.Pointer[table]
	answers  *cache.Cache
	failures *cache.Cache
	stats    *stats
	flights  flights
	waiters  sync.Pool

	mu        sync.Mutex // held while the table is rebuilt
	cfg       Config
	clusters  map[string]*cluster
	remote    remote.Routes
	peerLoads map[remote.Peer]*share
	lastRoute uint32
}

// New returns a resolver that has begun to probe its upstreams. The log must not
// block: it is written to with locks held.
func New(cfg Config, log *slog.Logger) *Resolver {
	r := &Resolver{
		log: log, born: time.Now(), seed: maphash.MakeSeed(),
		answers: cache.New(cfg.CacheBytes), failures: cache.New(failureBytes),
		stats:   newStats(),
		flights: flights{byHash: map[uint64]*flight{}},
	}
	r.table.Store(&table{})
	r.Apply(cfg)
	return r
}

// Apply replaces the configuration. No query is lost, and a cluster whose
// settings are the same keeps its cache and what is known of its upstreams.
func (r *Resolver) Apply(cfg Config) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.clusters
	r.cfg, r.clusters = cfg, make(map[string]*cluster, len(cfg.Clusters))
	for _, settings := range cfg.Clusters {
		c := old[settings.Name]
		if c != nil && c.equal(settings) {
			delete(old, settings.Name)
		} else {
			c = r.newCluster(settings)
		}
		r.clusters[settings.Name] = c
	}
	r.answers.Resize(cfg.CacheBytes)
	r.rebuild()
	for _, c := range old {
		c.pool.Close()
	}
}

// Close waits for the fetches in flight, which takes under 2 s, and stops the
// probes. No session may be used during or after it.
func (r *Resolver) Close() {
	r.flights.close()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.clusters {
		c.pool.Close()
	}
}

// now is the clock of cache entries. It is monotonic, and half the cost of
// time.Now.
func (r *Resolver) now() time.Duration { return time.Since(r.born) }
