// Package lease lets whatever hears of a change end the cached answers that
// depend on it, without either side knowing the other or scanning anything.
// It imports nothing of ours.
package lease

import "sync/atomic"

// Topic is something that can change, such as one service's instances.
type Topic struct {
	version atomic.Uint64
}

// Bump ends every stamp taken so far.
func (t *Topic) Bump() { t.version.Add(1) }

// Stamp records the topic's present state. Take it before fetching the data
// that it is to cover, so that a change during the fetch ends it too.
func (t *Topic) Stamp() Stamp { return Stamp{Topic: t, version: t.version.Load()} }

// Stamp ties data to one state of a topic.
type Stamp struct {
	Topic   *Topic
	version uint64
}

// Current reports whether the topic is unchanged since the stamp was taken.
func (s Stamp) Current() bool { return s.Topic.version.Load() == s.version }
