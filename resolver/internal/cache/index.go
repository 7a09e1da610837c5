package cache

import (
	"math/bits"
	"sync/atomic"
)

// index finds most entries without a lock. It only holds pointers to entries
// that are in the shards. Each bucket belongs to one shard, and is written under
// that shard's lock.
type index struct {
	// Two to a bucket, so that two busy names that collide do not keep
	// displacing each other.
	buckets [][2]atomic.Pointer[Entry]
	shift   int
}

// indexBits sizes an index to its entries, so that a small one stays in the
// CPU's cache, and to at most a thirty-second of the cache's limit.
func indexBits(entries, limit int64) int {
	return max(min(bits.Len64(uint64(2*entries)), bits.Len64(uint64(limit/1024))), shardBits)
}

func newIndex(bits int) *index {
	return &index{buckets: make([][2]atomic.Pointer[Entry], 1<<bits), shift: 64 - bits}
}

func (x *index) get(key *Key) *Entry {
	bucket := &x.buckets[key.Hash>>x.shift]
	// Each name has a side that it prefers, and is usually there.
	for _, side := range [2]uint64{key.Hash & 1, ^key.Hash & 1} {
		if e := bucket[side].Load(); e != nil && e.matches(key) {
			return e
		}
	}
	return nil
}

func (x *index) put(hash uint64, e *Entry) {
	bucket := &x.buckets[hash>>x.shift]
	own, other := &bucket[hash&1], &bucket[^hash&1]
	switch {
	case own.Load() == e || other.Load() == e:
	case own.Load() == nil:
		own.Store(e)
	default:
		other.Store(own.Swap(e))
	}
}

func (x *index) remove(hash uint64, e *Entry) {
	bucket := &x.buckets[hash>>x.shift]
	bucket[0].CompareAndSwap(e, nil)
	bucket[1].CompareAndSwap(e, nil)
}
