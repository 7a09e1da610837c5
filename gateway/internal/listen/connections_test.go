package listen

import (
	"bytes"
	"net"
	"strings"
	"testing"
	"time"
)

func TestIdleConnectionsMakeWayForNewOnes(t *testing.T) {
	s := serve(t, Options{MaxConnections: 10}, nil)
	busy := dial(t, "tcp", s.Addrs()[0])
	for range 50 {
		write(t, busy, frame("a"))
		wantReply(t, busy, "127.0.0.1: a")
		write(t, dial(t, "tcp", s.Addrs()[0]), []byte{0})
	}
	newcomer := dial(t, "tcp", s.Addrs()[0])
	write(t, newcomer, frame("b"))
	wantReply(t, newcomer, "127.0.0.1: b")
	if got := s.Report(); got.Connections != 10 || got.Evictions != 42 {
		t.Errorf("%+v, want 10 connections and 42 evicted", got)
	}
}

func TestSilentConnectionsTimeOutBeforeUsedOnes(t *testing.T) {
	s := serve(t, Options{}, nil)
	silent, used := dial(t, "tcp", s.Addrs()[0]), dial(t, "tcp", s.Addrs()[0])
	for range 2 { // the second reply shows that the first was noted
		write(t, used, frame("a"))
		wantReply(t, used, "127.0.0.1: a")
	}
	s.conns.closeExpired(s.conns.tick.Load() + firstTicks + 1)
	wantClosed(t, silent)
	write(t, used, frame("a"))
	wantReply(t, used, "127.0.0.1: a")
	s.conns.closeExpired(s.conns.tick.Load() + idleTicks + 2)
	wantClosed(t, used)
}

func TestAClientThatNeverReadsHoldsUpNothing(t *testing.T) {
	s := serve(t, Options{}, nil)
	deaf := dial(t, "tcp", s.Addrs()[0])
	flood := bytes.Repeat(frame(string(make([]byte, 1000))), 1000)
	for err := error(nil); err == nil; _, err = deaf.Write(flood) {
		_ = deaf.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
	}
	other := dial(t, "tcp", s.Addrs()[0])
	write(t, other, frame("a"))
	wantReply(t, other, "127.0.0.1: a")
	s.Close()
}

func TestRepliesPastTheQueuesBoundCloseOnlyAClientThatIsBehind(t *testing.T) {
	release := make(chan struct{})
	s := serve(t, Options{}, release)
	slow, prompt := dial(t, "tcp", s.Addrs()[0]), dial(t, "tcp", s.Addrs()[0])
	write(t, slow, append(bytes.Repeat(frame("later"+strings.Repeat("x", 1000)), 20), frame("a")...))
	write(t, prompt, frame("later", "a"))
	for _, c := range []net.Conn{slow, prompt} {
		wantReply(t, c, "127.0.0.1: a")
	}
	s.backlog.estimate.Add(maxBacklog) // so that the next reply measures it
	s.conns.mu.Lock()
	for c := range s.conns.all {
		if c.RemoteAddr().String() == slow.LocalAddr().String() {
			c.charge(maxBacklog) // as if it had left all that unread
		}
	}
	s.conns.mu.Unlock()
	close(release)
	wantReply(t, prompt, "127.0.0.1: later")
	wantClosed(t, slow)
}

func TestCloseSendsWhatIsOwed(t *testing.T) {
	release := make(chan struct{})
	s := serve(t, Options{}, release)
	clients := []net.Conn{dial(t, "udp", s.Addrs()[0]), dial(t, "tcp", s.Addrs()[0])}
	write(t, clients[0], []byte("later"))
	write(t, clients[0], []byte("a"))
	write(t, clients[1], frame("later", "a"))
	for _, c := range clients {
		wantReply(t, c, "127.0.0.1: a")
	}
	go func() { <-s.stop; close(release) }()
	s.Close()
	for _, c := range clients {
		wantReply(t, c, "127.0.0.1: later")
	}
}
