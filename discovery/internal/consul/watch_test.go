package consul

import (
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/zoneferry/zoneferry/internal/report"
)

func TestLeasesBeginASecondAfterTheWatch(t *testing.T) {
	virtually(t, 4, func(t *testing.T, b bed) {
		b.ask("web")
		before := b.ask("web")
		time.Sleep(settle)
		if b.wantWatches("web"); before.Stamp.Current() || b.ask("web").Covered {
			t.Error("data that a change may have overtaken unheard is trusted")
		}
		if time.Sleep(tick); !b.ask("web").Covered {
			t.Error("no lease")
		}
	})
}

func TestWhatCountsAsAChange(t *testing.T) {
	for name, c := range map[string]struct {
		index          uint64
		status, output string
		want           bool
	}{
		"a new status":                   {101, api.HealthCritical, "", true},
		"a new output":                   {101, api.HealthPassing, "3 ms", false},
		"a lower index":                  {7, api.HealthPassing, "3 ms", true},
		"a status that changed and back": {102, api.HealthPassing, "", true},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, 4, func(t *testing.T, b bed) {
				terms := b.leased("web")
				b.api.write(c.index, c.status, c.output)
				if ended, settling := !terms.Stamp.Current(), b.ask("web").Settling; ended != c.want || settling != c.want {
					t.Errorf("lease ended: %t, settling: %t; want %t", ended, settling, c.want)
				}
				terms = b.leased("web")
				if b.api.write(c.index+1, api.HealthWarning, ""); terms.Stamp.Current() {
					t.Error("the next change was not heard")
				}
			})
		})
	}
}

func TestNoLongLeaseIsGivenWhileAWatchRests(t *testing.T) {
	virtually(t, 4, func(t *testing.T, b bed) {
		b.leased("web")
		for i := range uint64(100) {
			b.api.write(101+i, []string{api.HealthCritical, api.HealthPassing}[i%2], "")
			if time.Sleep(70 * time.Millisecond); !b.ask("web").Settling {
				t.Fatalf("not settling after change %d", i)
			}
		}
		b.api.edit(func() {
			if n := len(b.api.requests["web"]); n > 20 {
				t.Errorf("a flapping service cost %d queries in 7 s", n)
			}
		})
	})
}

func TestSilenceEndsLeasesWithinTwoSeconds(t *testing.T) {
	for offset := time.Duration(0); offset < time.Second; offset += 130 * time.Millisecond {
		virtually(t, 4, func(t *testing.T, b bed) {
			terms := b.leased("web")
			time.Sleep(offset)
			b.api.edit(func() { b.api.fail = func(string) int { return silence } })
			if time.Sleep(2 * time.Second); terms.Stamp.Current() || b.ask("web").Covered {
				t.Errorf("a lease remains; the API is %+v", b.Report())
			}
		})
	}
}

func TestOneSilentWatchEndsItsLeasesWithin25Seconds(t *testing.T) {
	virtually(t, 4, func(t *testing.T, b bed) {
		terms := b.leased("web")
		b.failing(silence, "web")
		if time.Sleep(25 * time.Second); terms.Stamp.Current() {
			t.Error("the lease remains")
		}
	})
}

// failing makes requests fail whose paths end in the given way.
func (b bed) failing(status int, ends ...string) {
	failures := map[string]int{}
	for _, end := range ends {
		failures[end] = status
	}
	b.api.edit(func() { b.api.fail = func(end string) int { return failures[end] } })
}

func TestRetriesBackOffAndWatchesComeBack(t *testing.T) {
	for _, c := range []struct {
		ends []string
		most time.Duration
	}{
		{[]string{"leader", "consul"}, maxBackoff},
		{[]string{"web"}, maxWatchBackoff},
	} {
		virtually(t, 4, func(t *testing.T, b bed) {
			b.leased("web")
			b.failing(http.StatusTooManyRequests, c.ends...)
			b.load(5*time.Minute, map[string]int{"web": 1})
			b.api.edit(func() {
				for _, end := range c.ends {
					times := b.api.requests[end]
					if gap := times[len(times)-1].Sub(times[len(times)-2]); gap < c.most/2 || gap > c.most+tick {
						t.Errorf("%s was retried after %v, want at most %v and at least half that", end, gap, c.most)
					}
				}
			})
			b.failing(0)
			time.Sleep(c.most)
			b.leased("web")
		})
	}
}

func TestAFailingCheckOfAccessIsReported(t *testing.T) {
	virtually(t, 4, func(t *testing.T, b bed) {
		// As if it had failed from the start.
		b.failing(http.StatusBadGateway, "consul")
		b.health.mu.Lock()
		b.health.accessProblem = notReachedYet
		b.health.mu.Unlock()
		time.Sleep(accessEvery + tick)
		if got := b.Report(); got.State != report.Down || got.Problem != "HTTP 502 Bad Gateway" {
			t.Errorf("the API is %+v", got)
		}
		b.failing(0)
		time.Sleep(maxBackoff)
		b.leased("web")
	})
}

func TestCloseEndsEveryLease(t *testing.T) {
	virtually(t, 4, func(t *testing.T, b bed) {
		terms := b.leased("web")
		if b.Close(); terms.Stamp.Current() || b.ask("web").Covered {
			t.Error("a lease outlived the watcher")
		}
	})
}

func TestAServiceWithAHostNameIsNotCovered(t *testing.T) {
	for _, c := range []struct {
		node, service string
		covered       bool
	}{
		{"10.0.0.1", "n5.node.consul", false},
		{"host.example", "", false},
		{"host.example", "2001:db8::1", true},
		{"10.0.0.1", "", true},
	} {
		virtually(t, 4, func(t *testing.T, b bed) {
			before := b.leased("web")
			b.api.edit(func() {
				b.api.node.Address = c.node
				b.api.service.Address = c.service
			})
			b.api.write(101, api.HealthPassing, "")
			time.Sleep(2 * settle)
			if got := b.ask("web").Covered; got != c.covered || before.Stamp.Current() {
				t.Errorf("%+v: covered is %t, and the old lease holds: %t", c, got, before.Stamp.Current())
			}
		})
	}
}
