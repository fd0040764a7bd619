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

// Store is an open data folder.
type Store struct {
	options Options
	disk    *watchedDisk
	ring    *segment.Ring
	pending *index.Table
	acked   *index.Acked
	losses  *lossLog

	// reader, payload and groups serve the writer's own lookups.
	reader  *segment.Reader
	payload []byte
	groups  []uint32

	// nowMs is the running time as of ReadClocks.
	nowMs int64
	// oldest is the stamp of the oldest pending chunk, as of the last Expire.
	oldest segment.Stamp
	// Until expiryRetryMs, Expire does not try to read again at or below expiryPassedSeq.
	expiryPassedSeq uint64
	expiryRetryMs   int64

	damage     damageList
	unreadable unreadableRuns
}

// Open locks the folder, and creates or recovers its ring. What it finds lost is durable after Flush.
func Open(o Options) (*Store, error) {
	s := &Store{options: o, disk: watch(o.Machine.Disk, o.Log)}
	machine := *o.Machine
	machine.Disk = s.disk
	ring, _, err := segment.Open(segment.Options{
		Sizes: o.Sizes, Machine: &machine, Log: o.Log, MustExist: o.MustExist,
		BeforeAllocating: o.BeforeAllocating, OnDamage: s.damage.add,
	})
	if err != nil {
		return nil, adviseOnUnreadable(s.disk, err)
	}
	s.ring, s.reader = ring, ring.NewReader()
	if err := s.load(); err != nil {
		return nil, errors.Join(adviseOnUnreadable(s.disk, err), s.Abandon())
	}
	return s, nil
}

// load rebuilds what lives in memory.
func (s *Store) load() (err error) {
	o, usage := s.options, s.ring.Usage()
	s.losses, err = openLossLog(s.disk, s.ring.ID(), o.Log)
	if err != nil {
		return err
	}
	// An earlier policy may have filled more of the ring than this one will.
	capacity := max(o.UsedSegmentsMax(usage.Segments), usage.UsedSegments+1) * s.ring.RecordsPerSegment()
	s.pending, err = index.NewTable(capacity, s.ring.Groups(), s.ring.Secret())
	if err != nil {
		return err
	}
	loadingAcked := o.Machine.Start(func() (err error) {
		s.acked, err = index.OpenAcked(s.disk, s.ring.ID(), o.AckSlots, s.ring.Secret(), o.Log)
		return err
	})
	_, err = s.ring.Load(s.pending.AddAll)
	if err := errors.Join(err, loadingAcked.Wait()); err != nil {
		return err
	}
	s.ReadClocks()
	if err := s.finishLosses(); err != nil {
		return err
	}
	s.recordDamage()
	return nil
}

// adviseOnUnreadable names the way out of a read that keeps a ring from being opened or checked.
func adviseOnUnreadable(disk vfs.Disk, err error) error {
	if failed, ok := errors.AsType[*vfs.ReadError](err); ok && failed.Offset >= 0 {
		return fmt.Errorf("%w. Nothing was given up: see to the disk, and try again. If it stays unreadable, `slimhub give-up %s` shows what going on without it would cost",
			err, disk.Path(""))
	}
	return err
}

// ReadClocks sets the times by which the next calls stamp and judge chunks, and returns the running time.
func (s *Store) ReadClocks() (runningMs int64) {
	s.nowMs = s.ring.ReadClocks()
	return s.nowMs
}

// RingID is the id by which others know the ring. Any goroutine may ask.
func (s *Store) RingID() ID { return s.ring.ShownID() }

// Usage counts appended chunks as pending whether or not they are synced yet.
func (s *Store) Usage() segment.Usage { return s.ring.Usage() }

// UsedSegments is Usage().UsedSegments, cheap enough to ask after each append.
func (s *Store) UsedSegments() int { return s.ring.UsedSegments() }

// Oldest is the stamp of the oldest pending chunk, as of the last Expire.
func (s *Store) Oldest() segment.Stamp { return s.oldest }

// Flush makes confirmations and losses durable. The package's comment explains the order.
func (s *Store) Flush() error {
	if err := s.acked.Sync(); err != nil {
		return err
	}
	if err := s.losses.sync(s.nowMs); err != nil {
		return err
	}
	return s.ring.Flush()
}

// CheckFiles returns an error that wraps [vfs.ErrMoved] if the next start would not find this ring.
// Every sync checks that too: this is for a store that is idle.
func (s *Store) CheckFiles() error { return s.ring.Sync() }

// Close makes everything durable and frees the folder. Appended chunks must have been synced.
func (s *Store) Close() error {
	err := s.Flush()
	if err == nil {
		err = s.losses.storeSecondCopy()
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
	s.reader.Close()
	if s.pending != nil {
		s.pending.Close()
	}
	if s.acked != nil {
		err = s.acked.Close()
	}
	if s.losses != nil {
		err = errors.Join(err, s.losses.close())
	}
	return err
}
