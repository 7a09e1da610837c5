package upstream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/report"
)

// behaviour is how a path of the virtual network treats a question.
type behaviour struct {
	delay     time.Duration
	rcode     int
	truncated bool
	hangUp    bool
}

var silent = behaviour{delay: time.Hour}

// virtualNetwork has servers made of pipes, so that tests run on virtual time.
// Server n is at 192.0.2.n, and its paths are called "tcpn" and "udpn". Probes
// always pass, as do questions on a path that has no behaviour.
type virtualNetwork struct {
	behaviours map[string]behaviour
	started    time.Time

	mu      sync.Mutex
	queries []string // such as "tcp1 at 25ms"
	open    int
}

func virtualTargets(servers ...int) (targets []string) {
	for _, n := range servers {
		targets = append(targets, fmt.Sprintf("192.0.2.%d:53", n))
	}
	return targets
}

func startVirtual(t *testing.T, cfg Config, behaviours map[string]behaviour) (*Pool, *virtualNetwork) {
	n := &virtualNetwork{behaviours: behaviours, started: time.Now()}
	cfg.Policy = "sequential"
	cfg.Log = slog.New(slog.DiscardHandler)
	cfg.Dialect = testDialect()
	cfg.dial = n.dial
	p := New(cfg)
	t.Cleanup(func() {
		p.Close()
		time.Sleep(2 * silent.delay) // the servers' goroutines end
	})
	synctest.Wait()
	return p, n
}

func (n *virtualNetwork) dial(_ context.Context, network, address string) (net.Conn, error) {
	client, server := net.Pipe()
	go n.serve(server, network, fmt.Sprint(network, netip.MustParseAddrPort(address).Addr().As4()[3]))
	return pipeStream{client}, nil
}

func (n *virtualNetwork) locked(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

func (n *virtualNetwork) serve(c net.Conn, network, path string) {
	n.locked(func() { n.open++ })
	defer n.locked(func() { n.open-- })
	defer c.Close()
	prefix := 0
	if network == "tcp" {
		prefix = prefixLen
	}
	for buf := make([]byte, 512); ; {
		query := new(dns.Msg)
		size, err := c.Read(buf)
		if err != nil || query.Unpack(buf[prefix:size]) != nil {
			return
		}
		var b behaviour
		if query.Question[0].Name == web {
			b = n.behaviours[path]
			n.locked(func() { n.queries = append(n.queries, fmt.Sprint(path, " at ", time.Since(n.started))) })
		}
		time.Sleep(b.delay)
		if b.hangUp {
			return
		}
		reply := new(dns.Msg).SetRcode(query, b.rcode)
		reply.Truncated = b.truncated
		rr, _ := dns.NewRR(web + " 0 A 10.0.0.1")
		reply.Answer = []dns.RR{rr}
		packet, _ := reply.Pack()
		_, _ = c.Write(append([]byte{0, byte(len(packet))}[:prefix], packet...)) // if the client has gone, the read says so
	}
}

type pipeStream struct{ net.Conn }

func (pipeStream) Unsent() bool { return false }

func (s pipeStream) Ask(request, reply []byte) (int, error) {
	if _, err := s.Write(request); err != nil {
		return 0, err
	}
	return s.Read(reply)
}

func TestWhenEachAttemptStarts(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		transport  string
		servers    []int
		behaviours map[string]behaviour
		queries    []string
		took       time.Duration
		err        error
		partial    bool
	}{
		"a reply before the hedge delay starts nothing": {
			transport: "auto", servers: []int{1, 2}, behaviours: map[string]behaviour{"tcp1": {delay: 24 * ms}},
			queries: []string{"tcp1 at 0s"}, took: 24 * ms,
		},
		"NXDOMAIN starts nothing": {
			transport: "auto", servers: []int{1, 2}, behaviours: map[string]behaviour{"tcp1": {rcode: dns.RcodeNameError}},
			queries: []string{"tcp1 at 0s"},
		},
		"a refusal starts the next at once": {
			transport: "auto", servers: []int{1, 2}, behaviours: map[string]behaviour{"tcp1": {delay: ms, rcode: dns.RcodeRefused}},
			queries: []string{"tcp1 at 0s", "tcp2 at 1ms"}, took: ms,
		},
		"a refusal starts the next at once while another is open": {
			transport: "udp", servers: []int{1, 2, 3},
			behaviours: map[string]behaviour{"udp1": silent, "udp2": {delay: ms, rcode: dns.RcodeRefused}},
			queries:    []string{"udp1 at 0s", "udp2 at 25ms", "udp3 at 26ms"}, took: 26 * ms,
		},
		"a closed connection starts the next at once": {
			transport: "auto", servers: []int{1, 2}, behaviours: map[string]behaviour{"tcp1": {delay: ms, hangUp: true}},
			queries: []string{"tcp1 at 0s", "tcp2 at 1ms"}, took: ms,
		},
		"the first attempt can still win": {
			transport: "tcp", servers: []int{1, 2}, behaviours: map[string]behaviour{"tcp1": {delay: 40 * ms}, "tcp2": silent},
			queries: []string{"tcp1 at 0s", "tcp2 at 25ms"}, took: 40 * ms,
		},
		"the second transport is tried third": {
			transport: "auto", servers: []int{1, 2, 3}, behaviours: map[string]behaviour{"tcp1": silent, "tcp2": silent},
			queries: []string{"tcp1 at 0s", "tcp2 at 25ms", "udp1 at 50ms"}, took: 50 * ms,
		},
		"the only path is asked three times, ever more slowly": {
			transport: "udp", servers: []int{1}, behaviours: map[string]behaviour{"udp1": silent},
			queries: []string{"udp1 at 0s", "udp1 at 100ms", "udp1 at 500ms"}, took: time.Second, err: errSilent,
		},
		"a partial reply waits for TCP": {
			transport: "auto", servers: []int{1}, behaviours: map[string]behaviour{"tcp1": silent, "udp1": {truncated: true}},
			queries: []string{"tcp1 at 0s", "udp1 at 25ms"}, took: 120 * ms, partial: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, n := startVirtual(t, Config{Transport: c.transport, Targets: virtualTargets(c.servers...)}, c.behaviours)
				reply, err := exchange(p, time.Second)
				if took := time.Since(n.started); took != c.took || !errors.Is(err, c.err) || reply.Partial != c.partial {
					t.Errorf("got %+v (%v) after %v, want error %v after %v", reply, err, took, c.err, c.took)
				}
				n.locked(func() {
					if !slices.Equal(n.queries, c.queries) {
						t.Errorf("queries were %q, want %q", n.queries, c.queries)
					}
				})
			})
		})
	}
}

func TestIdleConnectionsAreClosedToMakeRoomForNewOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := behaviour{delay: time.Millisecond}
		updates := make(chan []string)
		p, n := startVirtual(t, Config{Transport: "tcp", Updates: updates}, map[string]behaviour{"tcp1": slow, "tcp2": slow, "tcp3": slow})
		// Each server in turn comes first, and gets a connection for every slot.
		for _, order := range [][]int{{1, 2, 3}, {2, 3, 1}, {3, 1, 2}} {
			updates <- virtualTargets(order...)
			synctest.Wait()
			var askers sync.WaitGroup
			for range MaxExchanges {
				askers.Go(func() {
					if _, err := exchange(p, time.Second); err != nil {
						t.Error(err)
					}
				})
			}
			askers.Wait()
		}
		synctest.Wait()
		n.locked(func() {
			if n.open > maxSockets || n.open < 2*MaxExchanges {
				t.Errorf("%d connections are open, want %d to %d", n.open, 2*MaxExchanges, maxSockets)
			}
		})
	})
}

func TestOnlyEvidenceOfDenialRaisesTheAlarm(t *testing.T) {
	for _, access := range []Access{{}, {Suspect: true}, {Suspect: true, Denied: true}} {
		synctest.Test(t, func(t *testing.T) {
			alarmed := false
			cfg := Config{Transport: "tcp", Targets: virtualTargets(1, 2), Denied: func() { alarmed = true }}
			p, n := startVirtual(t, cfg, nil)
			p.setAccess((*p.servers.Load())[0], time.Now(), access)
			wantAnswers(t, p, 1, false)
			paths, _ := p.Report()
			if alarmed != access.Denied || (paths[0].State == report.Denied) != access.Denied {
				t.Errorf("%+v: alarmed %t, state %s", access, alarmed, paths[0].State)
			}
			if passedOver := n.queries[0] == "tcp2 at 0s"; passedOver != access.Suspect {
				t.Errorf("%+v: queries were %q", access, n.queries)
			}
		})
	}
}
