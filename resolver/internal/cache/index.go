package cache

import (
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
)

// index finds most entries without a lock. It only holds pointers to entries
// that are in the shards. Each bucket belongs to one shard, and is written under
// that shard's lock.
type index struct {
	buckets []bucket
	shift   int
}

const ways = 7

// bucket fills one line of the CPU's cache. Most of a look-up's time goes on
// waiting for memory, and the tags spare it the entries of other names.
type bucket struct {
	// A byte for each entry, from its hash. They are hints: a reader may see
	// one that is out of step, and confirms the key anyway.
	tags    atomic.Uint64
	entries [ways]atomic.Pointer[Entry]
}

// indexBits sizes an index to its entries, so that a small one stays in the
// CPU's cache, and to at most a thirty-second of the cache's limit.
func indexBits(entries, limit int64) int {
	return max(min(bits.Len64(uint64(entries/3)), bits.Len64(uint64(limit/4096))), shardBits)
}

func newIndex(bits int) *index {
	return &index{buckets: make([]bucket, 1<<bits), shift: 64 - bits}
}

func (x *index) get(key *Key) *Entry {
	const each = 0x01010101010101 // one for each way
	b := &x.buckets[key.Hash>>x.shift]
	differ := b.tags.Load() ^ uint64(uint8(key.Hash))*each
	for equal := (differ - each) &^ differ & (0x80 * each); equal != 0; equal &= equal - 1 {
		if e := b.entries[bits.TrailingZeros64(equal)/8].Load(); e != nil && e.matches(key) {
			return e
		}
	}
	return nil
}

// put takes the way that holds old, or a free one, or else any: the names that
// are asked for come back.
func (x *index) put(hash uint64, e, old *Entry) {
	b := &x.buckets[hash>>x.shift]
	way := -1
	for i := range b.entries {
		if held := b.entries[i].Load(); held == old {
			b.entries[i].Store(e)
			return
		} else if held == nil {
			way = i
		}
	}
	if way < 0 {
		way = rand.IntN(ways)
	}
	b.entries[way].Store(e)
	b.tags.Store(b.tags.Load()&^(0xFF<<(8*way)) | uint64(uint8(hash))<<(8*way))
}

func (x *index) remove(hash uint64, e *Entry) {
	b := &x.buckets[hash>>x.shift]
	for i := range b.entries {
		if b.entries[i].Load() == e {
			b.entries[i].Store(nil)
		}
	}
}
