package resolver

import (
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
)

// queuedLines may wait for the log. More are dropped and counted, since a slow
// disk or collector must not slow down answers.
const queuedLines = 4096

// queryLog writes a line for each reply, from a goroutine of its own.
type queryLog struct {
	lines   chan queryLine
	dropped atomic.Uint64
	stop    func()
	writer  sync.WaitGroup
}

type queryLine struct {
	client    netip.Addr
	name      string // wire form
	waited    time.Duration
	bytes     int32
	qtype     uint16
	rcode     uint8
	transport Transport
	stale     bool
}

func startQueryLog(log *slog.Logger) *queryLog {
	done := make(chan struct{})
	l := &queryLog{lines: make(chan queryLine, queuedLines), stop: sync.OnceFunc(func() { close(done) })}
	l.writer.Go(func() {
		for {
			select {
			case line := <-l.lines:
				line.write(log)
			case <-done:
				for range len(l.lines) {
					(<-l.lines).write(log)
				}
				return
			}
		}
	})
	return l
}

func (l *queryLog) add(line queryLine) {
	select {
	case l.lines <- line:
	default:
		l.dropped.Add(1)
	}
}

func (l *queryLog) close() {
	l.stop()
	l.writer.Wait()
}

// write relies on the presentation form of names, which escapes every octet
// that is not printable.
func (line queryLine) write(log *slog.Logger) {
	client := "" // a peer
	if line.client.IsValid() {
		client = line.client.Unmap().String()
	}
	log.Info("query", "client", client, "transport", line.transport.String(), "name", textName([]byte(line.name)),
		"type", dns.Type(line.qtype).String(), "rcode", rcodeName(int(line.rcode)), "bytes", line.bytes,
		"stale", line.stale, "waited", line.waited)
}
