// A store's parts, and opening, flushing and closing them in order.

package store

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"slimhub/index"
	"slimhub/internal/vfs"
	"slimhub/segment"
)

// Options are what Open needs.
type Options struct {
	segment.Sizes
	Machine   *vfs.Machine
	Log       *slog.Logger
	MustExist bool
	AckSlots  int
	AckTTL    time.Duration
	// BeforeAllocating may refuse the disk space that a new or growing ring is about to take.
	BeforeAllocating func(bytes int64) error
	// UsedSegmentsMax says how many of a ring's segments the caller will fill, which sizes the index.
	UsedSegmentsMax func(segments int) int
}

// Ring is the part of the ring that a store's caller may use directly, since it moves no chunk.
// Any goroutine may call the first four.
type Ring interface {
	ShownID() ID
	SyncedSeq() uint64
	SeqBefore(arrivalNs int64) (uint64, bool)
	NewReader() *segment.Reader

	Usage() segment.Usage
	UsedSegments() int
	FillsByCount() bool
	CanMerge() bool
	Sync() error
	BeginSync() (done <-chan struct{}, err error)
	EndSync() error
}

// Store is an open data folder.
type Store struct {
	Ring
	Pending  *Pending
	Discards *Discards
	Losses   *Losses

	disk   *watchedDisk
	ring   *segment.Ring
	acked  *index.Acked
	ackTTL time.Duration
	// nowMs is the running time as of ReadClocks.
	nowMs int64
}

// Open locks the folder, and creates or recovers its ring. What it finds lost is durable after Flush.
func Open(o Options) (*Store, error) {
	disk, losses := watch(o.Machine.Disk, o.Log), &Losses{log: o.Log}
	machine := *o.Machine
	machine.Disk = disk
	ring, _, err := segment.Open(segment.Options{
		Sizes: o.Sizes, Machine: &machine, Log: o.Log, MustExist: o.MustExist,
		BeforeAllocating: o.BeforeAllocating, OnDamage: losses.damage.add,
	})
	if err != nil {
		return nil, adviseOnUnreadable(disk, err)
	}
	pending := &Pending{ring: ring, losses: losses, reader: ring.NewReader()}
	s := &Store{
		Ring: ring, Pending: pending, Discards: &Discards{ring: ring, pending: pending, losses: losses}, Losses: losses,
		disk: disk, ring: ring, ackTTL: o.AckTTL,
	}
	if err := s.load(o); err != nil {
		return nil, errors.Join(adviseOnUnreadable(disk, err), s.Abandon())
	}
	return s, nil
}

// load rebuilds what lives in memory.
func (s *Store) load(o Options) (err error) {
	if err := s.Losses.open(s.disk, s.ring.ID()); err != nil {
		return err
	}
	// An earlier policy may have filled more of the ring than this one will.
	usage := s.ring.Usage()
	capacity := max(o.UsedSegmentsMax(usage.Segments), usage.UsedSegments+1) * s.ring.RecordsPerSegment()
	s.Pending.index, err = index.NewTable(capacity, s.ring.Groups(), s.ring.Secret())
	if err != nil {
		return err
	}
	loadingAcked := o.Machine.Start(func() (err error) {
		s.acked, err = index.OpenAcked(s.disk, s.ring.ID(), o.AckSlots, s.ring.Secret(), o.Log)
		return err
	})
	_, err = s.ring.Load(s.Pending.index.AddAll)
	if err := errors.Join(err, loadingAcked.Wait()); err != nil {
		return err
	}
	s.ReadClocks()
	err = s.Discards.finish()
	s.Losses.addDamage()
	return err
}

// adviseOnUnreadable names the way out of a read that keeps a ring from being opened or checked.
func adviseOnUnreadable(disk vfs.Disk, err error) error {
	if failed, ok := errors.AsType[*vfs.ReadError](err); ok && failed.Offset >= 0 {
		return fmt.Errorf("%w. Nothing was given up: see to the disk, and try again. If it stays unreadable, `slimhub give-up %s` shows what going on without it would cost",
			err, disk.Path(""))
	}
	return err
}

// ReadClocks sets the times by which the next calls stamp and judge chunks.
func (s *Store) ReadClocks() {
	s.nowMs = s.ring.ReadClocks()
	s.Losses.nowMs = s.nowMs
}

// NowMs is the running time as of ReadClocks.
func (s *Store) NowMs() int64 { return s.nowMs }

// Flush makes confirmations and losses durable. The package's comment explains the order.
func (s *Store) Flush() error {
	if err := s.acked.Sync(); err != nil {
		return err
	}
	if err := s.Losses.sync(); err != nil {
		return err
	}
	return s.ring.Flush()
}

// Close makes everything durable and frees the folder. Appended chunks must have been synced.
func (s *Store) Close() error {
	err := s.Flush()
	if err == nil {
		err = s.Losses.storeSecondCopy()
	}
	if err != nil {
		return errors.Join(err, s.Abandon())
	}
	return errors.Join(s.release(), s.ring.Close())
}

// Abandon frees the folder and writes nothing, as a crash would.
func (s *Store) Abandon() error { return errors.Join(s.release(), s.ring.Abandon()) }

// release frees all but the ring, whichever parts exist.
func (s *Store) release() (err error) {
	s.Pending.reader.Close()
	if s.Pending.index != nil {
		s.Pending.index.Close()
	}
	if s.acked != nil {
		err = s.acked.Close()
	}
	if s.Losses.file != nil {
		err = errors.Join(err, s.Losses.close())
	}
	return err
}
