package cache

import (
	"unsafe"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

const (
	// The allocator's size classes for an Entry and for the LRU's list element.
	entryBytes   = 128
	elementBytes = 80
	// A slot in the LRU's map takes 18 bytes. A map doubles when it is seven
	// eighths full, so an entry's share is between 21 and 41.
	mapBytes = 32

	stampBytes  = int(unsafe.Sizeof(lease.Stamp{}))
	noteBytes   = int(unsafe.Sizeof(wire.Note{}))
	bucketBytes = int(unsafe.Sizeof(bucket{}))
)

// cost is the heap that the entry keeps alive.
func (e *Entry) cost() int64 {
	size := entryBytes + elementBytes + mapBytes + allocated(e.Size()) + stampBytes*cap(e.Stamps)
	// A failure or a denial has a note of its own. Other answers share a few fixed ones.
	if e.Rcode != dns.RcodeSuccess && e.Note != nil {
		size += noteBytes + allocated(len(e.Note.Text))
	}
	return int64(size) + e.Extra.cost()
}

// cost is the heap that the index takes beyond that of an empty cache.
func (x *index) cost() int64 { return int64(bucketBytes * (len(x.buckets) - 1<<shardBits)) }

// allocated estimates what the allocator rounds a size up to. Its size classes
// are 16 bytes apart up to 256, and about an eighth apart after that. Above
// 32 KiB it hands out whole pages.
func allocated(size int) int {
	const page = 8 << 10
	switch {
	case size <= 256:
		return (size + 15) &^ 15
	case size <= 32<<10:
		return size + size/16
	}
	return (size + page - 1) &^ (page - 1)
}
