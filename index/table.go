// The hint table: a cuckoo hash of 32-bit slots, each a fingerprint and a place.

package index

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"slimhub/internal/vfs"
)

const (
	bucketSlots = 8
	// loadPct is how full the table is at its capacity. Two choices of eight slots begin to fail at about 99%.
	loadPct = 95
	// kicksMax is how many slots one insertion may move before it gives up and spills.
	kicksMax = 256
	// touchedMax is how many ids have their buckets fetched together.
	touchedMax = 32
)

// A bucket holds slots. A slot is fingerprint<<placeBits | place. No fingerprint is zero, so zero is an empty slot.
type bucket [bucketSlots]uint32

// Table is a multiset of (id, place) pairs that forgets most of each id. It never misses a pair
// that it was given, and offers a place for an absent id about once in 2^28/places lookups.
type Table struct {
	memory    vfs.Memory
	buckets   []bucket
	placeBits int
	placeMask uint32
	seed      uint64
	// spill holds the slots that found no bucket. It stays empty within the table's capacity.
	spill []spilled
}

type spilled struct{ home, slot uint32 }

// key is all that the table knows of an id: its two buckets, and its tag, which is its slot less the place.
type key struct{ first, second, tag uint32 }

func bucketsFor(capacity int) int { return capacity*100/loadPct/bucketSlots + 8 }

// TableBytes is the memory that a table of this capacity takes.
func TableBytes(capacity int) int { return bucketsFor(capacity) * int(unsafe.Sizeof(bucket{})) }

// NewTable makes room for capacity pairs with places below places, which is at most 2^24.
// The seed must be secret from senders, who could otherwise choose ids that collide.
func NewTable(capacity, places int, seed uint64) (*Table, error) {
	memory, err := vfs.NewMemory(TableBytes(capacity))
	if err != nil {
		return nil, err
	}
	memory.Populate() // a few thousand ids touch every page anyway
	placeBits := bits.Len(uint(places - 1))
	return &Table{
		memory:    memory,
		buckets:   unsafe.Slice((*bucket)(unsafe.Pointer(&memory[0])), bucketsFor(capacity)),
		placeBits: placeBits,
		placeMask: 1<<placeBits - 1,
		seed:      seed,
	}, nil
}

// Close frees the table's memory.
func (t *Table) Close() {
	t.buckets = nil
	t.memory.Free()
}

func (t *Table) keyOf(id ID) key {
	var seeded [24]byte
	binary.LittleEndian.PutUint64(seeded[:], t.seed)
	*(*ID)(seeded[8:]) = id
	hash := xxhash.Sum64(seeded[:])
	tag := max(uint32(hash)>>t.placeBits, 1) << t.placeBits
	first := t.scale(uint32(hash >> 32))
	return key{first: first, second: t.other(first, tag), tag: tag}
}

func (t *Table) scale(hash uint32) uint32 {
	return uint32(uint64(hash) * uint64(len(t.buckets)) >> 32)
}

// other gives a slot's other bucket from either one, for any number of buckets.
func (t *Table) other(home, slot uint32) uint32 {
	sum := t.scale(uint32(uint64(slot>>t.placeBits) * 0x9E3779B97F4A7C15 >> 32))
	if sum < home {
		sum += uint32(len(t.buckets))
	}
	return sum - home
}

// Places appends to found every place where id may be.
func (t *Table) Places(id ID, found []uint32) []uint32 {
	k := t.keyOf(id)
	first, second := &t.buckets[k.first], &t.buckets[k.second]
	for i := range bucketSlots {
		if place := first[i] ^ k.tag; place <= t.placeMask {
			found = append(found, place)
		}
		if place := second[i] ^ k.tag; place <= t.placeMask {
			found = append(found, place)
		}
	}
	for _, s := range t.spill {
		if place := s.slot ^ k.tag; place <= t.placeMask && (s.home == k.first || s.home == k.second) {
			found = append(found, place)
		}
	}
	return found
}

// Add records that id is at place.
func (t *Table) Add(id ID, place uint32) { t.insert(t.keyOf(id), place) }

// AddAll adds ids that share a place. It is faster than Add, since the cache misses overlap.
func (t *Table) AddAll(ids []ID, place uint32) {
	var keys [touchedMax]key
	for part := range slices.Chunk(ids, len(keys)) {
		for _, k := range t.touch(part, &keys) {
			t.insert(k, place)
		}
	}
}

// Expect makes lookups of a few dozen ids faster, if they follow soon. It too lets the cache misses overlap.
func (t *Table) Expect(ids []ID) {
	var keys [touchedMax]key
	t.touch(ids[:min(len(ids), touchedMax)], &keys)
}

// touch brings the buckets of ids into the processor's cache, and returns their keys.
func (t *Table) touch(ids []ID, room *[touchedMax]key) []key {
	keys := room[:len(ids)]
	for i, id := range ids {
		keys[i] = t.keyOf(id)
	}
	var touched uint32
	for _, k := range keys {
		touched |= t.buckets[k.first][0] | t.buckets[k.second][0]
	}
	keepLoads(touched)
	return keys
}

// keepLoads stops the compiler from dropping loads that only warm the cache.
//
//go:noinline
func keepLoads(uint32) {}

// insert takes the emptier of the two buckets. If both are full it kicks a slot out to that slot's other
// bucket, and so on, which is rare until the table is nearly full.
func (t *Table) insert(k key, place uint32) {
	slot, home := k.tag|place, k.first
	if t.buckets[k.second].used() < t.buckets[k.first].used() {
		home = k.second
	}
	for kick := range uint32(kicksMax) {
		b := &t.buckets[home]
		if used := b.used(); used < bucketSlots {
			b[used] = slot
			return
		}
		victim := (slot + kick) * 0x9E3779B1 >> 29
		slot, b[victim] = b[victim], slot
		home = t.other(home, slot)
	}
	t.spill = append(t.spill, spilled{home: home, slot: slot})
}

// Remove forgets a pair. It must have been added: otherwise a look-alike could go in its place.
func (t *Table) Remove(id ID, place uint32) {
	k := t.keyOf(id)
	slot := k.tag | place
	for _, home := range [...]uint32{k.first, k.second} {
		if i := slices.Index(t.buckets[home][:], slot); i >= 0 {
			t.buckets[home].remove(i)
			return
		}
		if i := slices.Index(t.spill, spilled{home: home, slot: slot}); i >= 0 {
			t.spill = slices.Delete(t.spill, i, i+1)
			return
		}
	}
}

// RemovePlaces forgets every pair whose place is true in forget. It needs no ids, so a whole
// segment leaves the table without being read.
func (t *Table) RemovePlaces(forget []bool) {
	for i := range t.buckets {
		b := &t.buckets[i]
		for j := b.used() - 1; j >= 0; j-- {
			if forget[b[j]&t.placeMask] {
				b.remove(j)
			}
		}
	}
	t.spill = slices.DeleteFunc(t.spill, func(s spilled) bool { return forget[s.slot&t.placeMask] })
}

// used counts a bucket's slots, which are packed at its start. It does not branch on them.
func (b *bucket) used() int {
	return int(min(b[0], 1) + min(b[1], 1) + min(b[2], 1) + min(b[3], 1) +
		min(b[4], 1) + min(b[5], 1) + min(b[6], 1) + min(b[7], 1))
}

func (b *bucket) remove(i int) {
	last := b.used() - 1
	b[i] = b[last]
	b[last] = 0
}
