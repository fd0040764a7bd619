// The acknowledged set: lookups, and additions that overwrite the oldest slot.

package index

import (
	"errors"
	"io/fs"
	"log/slog"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

// Acked remembers the most recently confirmed ids, and when. Losing one costs a second delivery
// and no data, so a lookup that cannot read a slot counts it as absent. Opening the set needs all of it.
//
// Invariant: each sound slot has exactly one hint in the table. Where the page and the file differ,
// the page counts.
type Acked struct {
	file  ackedFile
	hints *Table
	// groupSlots is how many neighbouring slots share a place in the table.
	groupSlots int
	// head is the next slot to overwrite, and lap counts, from 1, how often it has gone round the file.
	head int
	lap  uint32

	// page mirrors the slots from pageStart on, which include head.
	page      []byte
	pageStart int
	// unwritten is the first slot in which the page is newer than the file. It is so up to head.
	unwritten int
	// unsynced says that there were additions since the last Sync.
	unsynced bool

	// group and places are reused from one lookup to the next.
	group  []byte
	places []uint32
}

// OpenAcked opens the set, creating, resizing or repairing its file as needed.
func OpenAcked(disk vfs.Disk, ringID ID, slots int, seed uint64, log *slog.Logger) (*Acked, error) {
	if err := vfs.RemoveIfPresent(disk, draft); err != nil {
		return nil, err
	}
	file, err := openAckedFile(disk, ringID, vfs.ReadWrite)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = rebuild(disk, ackedFile{ringID: ringID}, slots)
	case err == nil:
		var set *Acked
		set, err = loadIfSound(file, slots, seed, log.With("file", disk.Path(cell.AckedFile)))
		if set != nil {
			return set, nil
		}
		if err == nil {
			err = rebuild(disk, file, slots)
		}
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return nil, err
	}
	file, err = openAckedFile(disk, ringID, vfs.ReadWrite)
	if err != nil {
		return nil, err
	}
	set, _, err := load(file, seed)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return set, nil
}

// loadIfSound returns no set, and leaves the file open, if the file needs rebuilding.
func loadIfSound(file ackedFile, slots int, seed uint64, log *slog.Logger) (*Acked, error) {
	switch sound, err := file.headerSound(); {
	case err != nil:
		return nil, err
	case !sound:
		log.Warn("the acknowledged set's header is damaged; its ids are kept")
		return nil, nil
	case file.slots != slots:
		log.Info("resizing the acknowledged set", "from_slots", file.slots, "to_slots", slots)
		return nil, nil
	}
	set, damaged, err := load(file, seed)
	if damaged > 0 {
		log.Warn("damaged slots in the acknowledged set: their ids would be stored again", "slots", damaged)
		set.hints.Close()
		return nil, nil
	}
	return set, err
}

func load(file ackedFile, seed uint64) (set *Acked, damaged int, err error) {
	groupSlots := 128
	for file.slots/groupSlots > 1<<16 && groupSlots < pageSlots {
		groupSlots *= 2
	}
	hints, err := NewTable(file.slots, file.slots/groupSlots+1, seed)
	if err != nil {
		return nil, 0, err
	}
	ids, place := make([]ID, 0, groupSlots), 0
	found, err := file.walk(0, file.slots, func(number int, s slot) {
		if number/groupSlots != place {
			hints.AddAll(ids, uint32(place))
			ids, place = ids[:0], number/groupSlots
		}
		ids = append(ids, s.id)
	})
	hints.AddAll(ids, uint32(place))
	set = &Acked{
		file: file, hints: hints, groupSlots: groupSlots, head: found.head, lap: found.lap,
		page: make([]byte, min(pageSlots, file.slots)*slotBytes), group: make([]byte, groupSlots*slotBytes),
	}
	if err == nil {
		err = set.turnPage()
	}
	if err != nil {
		hints.Close()
		return nil, 0, err
	}
	return set, found.damaged, nil
}

// turnPage loads the page that holds head. The page before it must have been written.
func (a *Acked) turnPage() error {
	if a.head == a.file.slots {
		a.head, a.lap = 0, a.lap+1
	}
	a.pageStart, a.unwritten = a.head-a.head%pageSlots, a.head
	a.page = a.page[:min(pageSlots, a.file.slots-a.pageStart)*slotBytes]
	return vfs.ReadPadded(a.file, a.page, slotOffset(a.pageStart))
}

// forgetPage treats a page that could not be read as empty, and removes its hints by their places,
// since their ids are unknown. They were the oldest, and the next to be overwritten.
func (a *Acked) forgetPage() {
	clear(a.page)
	places := make([]bool, a.file.slots/a.groupSlots+1)
	for number := a.pageStart; a.cached(number) != nil; number += a.groupSlots {
		places[number/a.groupSlots] = true
	}
	a.hints.RemovePlaces(places)
}

// cached returns the page from this slot on, or nil if the slot is elsewhere.
func (a *Acked) cached(number int) []byte {
	if offset := (number - a.pageStart) * slotBytes; offset >= 0 && offset < len(a.page) {
		return a.page[offset:]
	}
	return nil
}

// Expect is [Table.Expect] for the set.
func (a *Acked) Expect(ids []ID) { a.hints.Expect(ids) }

// ConfirmedAt returns the running time at which id was last confirmed.
func (a *Acked) ConfirmedAt(id ID) (runningMs int64, ok bool) {
	_, s, ok := a.find(id)
	return s.runningMs, ok
}

func (a *Acked) find(id ID) (number int, newest slot, ok bool) {
	a.places = a.hints.Places(id, a.places[:0])
	for _, place := range a.places {
		start := int(place) * a.groupSlots
		count := min(a.groupSlots, a.file.slots-start)
		group := a.cached(start)
		if group == nil {
			group = a.group[:count*slotBytes]
			if vfs.ReadPadded(a.file, group, slotOffset(start)) != nil {
				continue
			}
		}
		for i := range count {
			if raw := group[i*slotBytes:]; ID(raw) == id {
				// A crash can leave an id in two slots.
				if s, sound := a.file.decode(raw, start+i); sound && (!ok || s.runningMs > newest.runningMs) {
					number, newest, ok = start+i, s, true
				}
			}
		}
	}
	return number, newest, ok
}

// Add remembers id in place of the oldest. It is durable after Sync.
func (a *Acked) Add(id ID, runningMs int64) error {
	a.unsynced = true
	// An id that is confirmed over and over must not fill its two buckets with hints.
	number, _, known := a.find(id)
	if known {
		if err := a.erase(id, number); err != nil {
			return err
		}
	}
	raw, place := a.cached(a.head), uint32(a.head/a.groupSlots)
	if oldest, ok := a.file.decode(raw, a.head); ok {
		a.hints.Remove(oldest.id, place)
	}
	a.file.encode(raw, a.head, slot{id: id, runningMs: runningMs, lap: a.lap})
	a.hints.Add(id, place)
	a.head++
	if a.cached(a.head) != nil {
		return nil
	}
	if err := a.write(); err != nil {
		return err
	}
	if err := a.turnPage(); err != nil { // a failed read, which costs only the ids on that page
		a.forgetPage()
	}
	return nil
}

func (a *Acked) erase(id ID, number int) error {
	a.hints.Remove(id, uint32(number/a.groupSlots))
	if raw := a.cached(number); raw != nil {
		clear(raw[:slotBytes])
	}
	_, err := a.file.WriteAt(make([]byte, slotBytes), slotOffset(number))
	return err
}

func (a *Acked) write() error {
	if a.unwritten == a.head {
		return nil
	}
	from := a.unwritten
	a.unwritten = a.head
	_, err := a.file.WriteAt(a.cached(from)[:(a.head-from)*slotBytes], slotOffset(from))
	return err
}

// Sync makes every addition durable.
func (a *Acked) Sync() error {
	if !a.unsynced {
		return nil
	}
	if err := a.write(); err != nil {
		return err
	}
	a.unsynced = false
	return a.file.Sync()
}

// Close frees the set without syncing it.
func (a *Acked) Close() error {
	a.hints.Close()
	return a.file.Close()
}
