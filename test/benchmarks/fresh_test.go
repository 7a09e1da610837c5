package benchmarks

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/zoneferry/zoneferry/internal/rig"
	"github.com/zoneferry/zoneferry/test/internal/measure"
)

const defaultMaxWatches = 64

// churn is a catalog that changes while it is asked about.
type churn struct {
	name                      string
	servers, services         int
	zipf                      bool // or else the services are asked for in turn
	rate, changeRate          int  // a second
	warmUp, changeFor         time.Duration
	hitsTarget                int           // percent
	visibleTarget, agedTarget time.Duration // zero for none
}

var churns = []churn{
	{name: "one server", servers: 1, services: 32, rate: 10000, changeRate: 2,
		warmUp: 3 * time.Second, changeFor: 50 * time.Second, hitsTarget: 99, visibleTarget: 100 * time.Millisecond},
	{name: "a follower", servers: 3, services: 32, rate: 10000, changeRate: 2,
		warmUp: 3 * time.Second, changeFor: 50 * time.Second, hitsTarget: 99, visibleTarget: 200 * time.Millisecond},
	{name: "Zipf", servers: 1, services: 2000, zipf: true, rate: 5000, changeRate: 20,
		warmUp: 10 * time.Second, changeFor: 30 * time.Second, hitsTarget: 80, agedTarget: 1200 * time.Millisecond},
}

// BenchmarkFreshness moves instances under load, and sees what share of queries
// the cache answers and for how long it gives an old address.
func BenchmarkFreshness(b *testing.B) {
	rig.IsolatedBenchmark(b, func(b *testing.B, w io.Writer) {
		describeRun(b, w)
		measure.Header(w, "Case", "Server", "Hits", "Changes", "Visible: median", "p99", "Most out of date", "Unanswered", "API connections", "Targets")
		var lag time.Duration
		for _, c := range churns {
			for _, server := range cachers {
				var f freshness
				if !trial(b, c.name+"/"+server.name, func(b *testing.B) { f = c.measure(b, server) }) {
					continue
				}
				var median, p99, connections, verdict any = "", "", "", ""
				if !c.zipf { // a rare name's change shows only when it is next asked for
					median, p99 = f.visibleAt(50), f.visibleAt(99)
				}
				if server.watches {
					lag, connections, verdict = max(lag, f.lag), f.connections, measure.Verdict(c.met(f))
				}
				measure.Row(w, c.name, server.name, measure.Percent(f.hits, f.queries), len(f.visible), median, p99, f.aged, f.unanswered, connections, verdict)
			}
		}
		describeLag(w, lag)
	})
}

func (c churn) met(f freshness) bool {
	return 100*f.hits >= c.hitsTarget*f.queries && f.unanswered == 0 && f.connections <= defaultMaxWatches+4 &&
		(c.visibleTarget == 0 || f.visibleAt(99) <= c.visibleTarget) && (c.agedTarget == 0 || f.aged <= c.agedTarget)
}

// picks returns the service for each query. Zipf's law with s = 1 is beyond
// rand.Zipf, which needs s > 1.
func (c churn) picks(random *rand.Rand, count int) []int {
	cumulative, sum := make([]float64, c.services), 0.0
	for i := range cumulative {
		sum += 1 / float64(i+1)
		cumulative[i] = sum
	}
	picks := make([]int, count)
	for i := range picks {
		if picks[i] = i % c.services; c.zipf {
			picks[i], _ = slices.BinarySearch(cumulative, sum*random.Float64())
		}
	}
	return picks
}

// startCatalog returns the agents for the API and for DNS.
func (c churn) startCatalog(b *testing.B) (api, dns *rig.Consul) {
	if c.servers == 1 {
		api = rig.StartConsul(b)
		dns = api
	} else {
		servers := rig.StartServers(b, c.servers)
		api, dns = servers[0], servers[1]
	}
	api.Register(firstVersions(c.services)...)
	dns.Await(rig.Resolves(dns.DNS, versioned(c.services-1, 0).Service+".service.consul"))
	return api, dns
}

func (c churn) measure(b *testing.B, server cacher) freshness {
	// coolDown lets the last change show through the slowest cache.
	const coolDown = 6 * time.Second
	if !server.watches {
		c.changeFor = 15 * time.Second // a cache that goes by time shows its pattern sooner
	}
	api, dns := c.startCatalog(b)
	running := server.start(b, api.HTTP, dns.DNS)
	random := rand.New(rand.NewPCG(1, 2))
	load := measure.Load{Addr: running.addr, Rate: c.rate, Duration: c.warmUp + c.changeFor + coolDown, Patience: clientTimeout}
	picks := c.picks(random, c.rate*int(load.Duration/time.Second))
	names := make([]string, c.services)
	for i := range names {
		names[i] = fmt.Sprintf("%s.service.%s", versioned(i, 0).Service, zone)
	}
	h := newHistory(c.services, len(picks))
	load.Name = func(i int) string { return names[picks[i]] }
	load.OnResult = func(r measure.Result) { h.saw(picks[r.Index], r) }

	var lag time.Duration
	done := make(chan error, 1)
	mostConnections := countConnections(b, running.PID(), api.HTTP)
	go func() {
		var err error
		lag, err = load.Run()
		done <- err
	}()
	time.Sleep(c.warmUp)
	hitsBefore, queriesBefore := running.counts()
	c.change(random, api, h)
	hits, queries := running.counts()
	if err := <-done; err != nil {
		b.Fatal(err)
	}
	f := h.judge()
	f.hits, f.queries, f.lag, f.connections = hits-hitsBefore, queries-queriesBefore, lag, mostConnections()
	return f
}

// change moves instances, each at a random point of its interval so that it
// cannot fall in step with a cache's expiry.
func (c churn) change(random *rand.Rand, api *rig.Consul, h *history) {
	start, every := time.Now(), time.Second/time.Duration(c.changeRate)
	order := random.Perm(c.services)
	for i := range c.changeFor / every {
		time.Sleep(i*every + time.Duration(random.Int64N(int64(every))) - time.Since(start))
		service := order[int(i)%c.services]
		api.Register(versioned(service, h.changing(service)))
	}
	time.Sleep(c.changeFor - time.Since(start))
}
