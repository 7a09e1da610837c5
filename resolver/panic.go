package resolver

import (
	"runtime/debug"
	"time"
)

// panicked turns a panic in one query into that query's SERVFAIL.
func (a *asker) panicked(dst []byte, v any) []byte {
	a.r.notePanic(v)
	return a.render(dst, served{entry: internal}, 0)
}

// notePanic counts a panic, and logs its stack at most once a second: a client
// that has found one can repeat it at will.
func (r *Resolver) notePanic(v any) {
	s := &r.stats.panics
	s.count.Add(1)
	if last, now := s.last.Load(), int64(r.now()); (last == 0 || now-last > int64(time.Second)) && s.last.CompareAndSwap(last, now) {
		r.log.Error("a query panicked and got SERVFAIL; please report this", "panic", v, "stack", string(debug.Stack()))
	}
}
