package resolver

import (
	"math"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/cache"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

// transport is how a query arrived.
type transport uint8

const (
	overUDP transport = iota
	overTCP
	peer
	transports
)

// Session answers the queries of one reader, such as a socket loop or a TCP
// connection. It is not safe for concurrent use.
type Session struct {
	asker
	later func() func(reply []byte)
}

// asker is all that is needed to reply to one query. A miss copies it.
type asker struct {
	r            *Resolver
	table        *table
	route        *route // nil for a query that reached none
	trace        *report.Trace
	sent         *served                // if not nil, is told what the reply was made from
	announced    func(zone string) bool // for a peer
	client       netip.Addr
	asked        time.Duration
	allowed, hit bool
	waited       bool
	transport    transport
	stripe       int
	query        wire.Query
}

// served is an entry on its way to a client.
type served struct {
	entry *cache.Entry
	stale bool
}

// NewSession returns a session for a stream, such as a TCP connection, or for
// datagrams, whose replies must be smaller. When an answer has to be fetched,
// the session calls later, from within [Session.Answer]. The function that later
// returns is called once, from another goroutine and within 1.8 s, with a reply
// that is valid until it returns. Neither may block.
func (r *Resolver) NewSession(stream bool, later func() func(reply []byte)) *Session {
	if stream {
		return r.newSession(overTCP, later)
	}
	return r.newSession(overUDP, later)
}

func (r *Resolver) newSession(t transport, later func() func(reply []byte)) *Session {
	return &Session{asker: asker{r: r, transport: t, stripe: r.stats.nextStripe()}, later: later}
}

// Answer appends the reply to packet to dst. It appends nothing if the packet
// deserves no reply or the reply will come later. It never blocks, keeps no
// reference to packet, and does not allocate for a cached answer.
//
// With sameBatch, the packet counts as having arrived with the one before it,
// which saves reading the clock.
func (s *Session) Answer(dst, packet []byte, client netip.Addr, sameBatch bool) (out []byte) {
	defer func() {
		if v := recover(); v != nil {
			out = s.panicked(dst, v)
		}
	}()
	if t := s.r.table.Load(); t != s.table || client != s.client { // most queries come from a few resolvers
		s.table, s.client, s.allowed = t, client, t.allows(client)
	}
	if !sameBatch {
		s.asked = s.r.now()
	}
	s.route, s.hit = nil, false
	verdict := s.query.Parse(packet)
	if verdict == wire.Ignore {
		return dst
	}
	if refusal := s.screen(verdict); refusal != nil {
		return s.render(dst, served{entry: refusal}, 0)
	}
	name := s.query.Name()
	s.route = s.table.route(name)
	if s.transport == peer && !s.offered() {
		return s.render(dst, served{entry: unannounced}, 0)
	}
	if s.route == nil {
		return s.render(dst, served{entry: s.table.unserved}, 0)
	}
	key := cache.NewKey(s.r.seed, s.route.id, s.query.Type, name)
	answer, hit := s.r.lookup(s.table, s.route, &key, s.asked, s.trace, s.wait)
	if s.hit = hit; !hit {
		s.r.stats.stripes[s.stripe].misses.Add(1)
	}
	if answer.entry == nil {
		return dst
	}
	return s.render(dst, answer, s.asked)
}

// waiter is a query whose answer is being fetched.
type waiter struct {
	asker
	send   func(reply []byte)
	finish func(served)
	reply  [dns.MinMsgSize]byte
}

// wait returns the function that finishes the present query.
func (s *Session) wait() func(served) {
	w, ok := s.r.waiters.Get().(*waiter)
	if !ok {
		w = new(waiter)
		w.finish = func(answer served) {
			w.send(w.renderLater(answer))
			r := w.r
			w.send, w.table, w.route = nil, nil, nil
			r.waiters.Put(w)
		}
	}
	w.asker, w.send = s.asker, s.later()
	w.waited = true
	return w.finish
}

func (w *waiter) renderLater(answer served) (reply []byte) {
	defer func() {
		if v := recover(); v != nil {
			reply = w.panicked(nil, v)
		}
	}()
	return w.render(w.reply[:0], answer, w.r.now())
}

// render is the one place where replies are made, whatever their transport and
// whether or not they were cached.
func (a *asker) render(dst []byte, answer served, now time.Duration) []byte {
	e := answer.entry
	fit := wire.Fit{
		Limit: a.limit(), Age: e.Age(now), MinTTL: uint32(a.table.MinTTL / time.Second), Turn: rand.Uint32(),
		Advertise: uint16(a.table.UDPSize), Trim: a.table.Trim && a.transport == overUDP,
	}
	stale := answer.stale || e.Stale
	if stale {
		fit.Note, fit.Age, fit.MinTTL = noteStale, math.MaxUint32, max(fit.MinTTL, staleTTL)
	}
	for _, stamp := range e.Stamps {
		stamp.Topic.Asked(fit.Turn)
	}
	start := len(dst)
	dst, short := e.Render(dst, &a.query, &fit)
	var waited time.Duration
	if a.waited {
		waited = max(now-a.asked, 1)
	}
	a.count(e, stale, short, waited)
	if a.table.QueryLog != nil {
		a.logReply(e.Rcode, len(dst)-start, stale, waited)
	}
	if a.sent != nil {
		*a.sent = served{entry: e, stale: stale}
	}
	return dst
}

func (a *asker) limit() int {
	if a.transport == overUDP {
		return min(int(a.query.Size), a.table.UDPSize)
	}
	return dns.MaxMsgSize
}
