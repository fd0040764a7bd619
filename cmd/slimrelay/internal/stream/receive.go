// Taking pieces in: straight to the output if it is their turn, and otherwise to the spool.

package stream

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/vfs/tree"
)

const (
	// rememberedMax bounds the runs that are over, and are remembered so that their repeats are known.
	rememberedMax = 1024
	// openMax bounds the runs that have no end, and of which nothing waits. Each may yet go on.
	openMax = 4096
)

// An Output is where streams go.
type Output interface {
	// Check says why this output does not take a stream, or returns nil.
	Check(name string, kind format.Kind) error
	// Write returns how much it took. It may take less than all only if Waits is then true.
	// It may commit the store before it writes.
	Write(name string, data []byte) (int, error)
	// Waits reports whether Write would take nothing now.
	Waits(name string) bool
}

// Options say how a Receiver behaves.
type Options struct {
	Output Output
	// GiveUpAfter is how long a gap is waited for, when it cannot be shown to be lost.
	GiveUpAfter time.Duration
	// UntilEnd stops all writing once a run has been written to its end.
	UntilEnd bool
	// SpoolBytesMax bounds the spool, unless it is 0.
	SpoolBytesMax int64
	// Buffers may be nil, or be shared by receivers under one lock.
	Buffers *Buffers
}

// Buffers are the room that a Receiver needs during a call.
type Buffers struct {
	slot     [slotBytes]byte
	unpacked format.Unpacked
	// joined is where the fragments of a sample are put together.
	joined []byte
}

// ErrSpoolFull is the cause for a piece that came early, and must wait on its hub.
var ErrSpoolFull = errors.New("it came before its turn, and the spool is full")

// A Receiver puts streams in order.
type Receiver struct {
	// Ended counts the runs that it has written to their end.
	Ended int
	// Hubs are the ids of all hubs, or nil while one may be missing.
	Hubs []string

	Options
	state            *State
	store            *store.Store
	spool            spool
	uncommittedBytes int
	// folder is the Output if that is a Folder, and otherwise nil.
	folder *Folder
}

// NewReceiver goes on from state. Call AfterCommit before anything else.
func NewReceiver(state *State, s *store.Store, options Options) *Receiver {
	if state.Runs == nil {
		state.Runs = map[string][]*run{}
	}
	if options.Buffers == nil {
		options.Buffers = &Buffers{}
	}
	folder, _ := options.Output.(*Folder)
	return &Receiver{Options: options, folder: folder, state: state, store: s, spool: spool{s, options.Buffers}}
}

// Accept takes a piece, which hub delivered as plaintext. It is safe after the next Commit.
func (rc *Receiver) Accept(ctx context.Context, piece *format.Piece, plaintext []byte, hub string) error {
	if err := rc.Output.Check(piece.Name, piece.Kind); err != nil {
		return format.Unusable{Cause: err}
	}
	if piece.Kind == format.Log {
		return rc.acceptLog(ctx, piece, hub)
	}
	r := rc.findRun(piece)
	r.Hubs[hub], r.LastSeen = true, time.Now()
	if r.Lost.Has(piece.Number) {
		return rc.setAside(r, piece)
	}
	if r.CameOrLost.Has(piece.Number) {
		return nil
	}
	if !r.Begun {
		if err := rc.drainStream(ctx, piece.Name); err != nil {
			return err
		}
	}
	if r.Begun && piece.Number == r.Next && piece.Fragments == 0 && !rc.stoppedAtEnd() && !rc.Output.Waits(piece.Name) {
		if err := rc.write(r, piece, piece.Data); err != nil {
			return err
		}
	}
	if piece.Number >= r.Next {
		// The fragments of the sample whose turn it is must come together, and so must a piece that is partly written.
		if inTurn := r.Begun && piece.Number-uint64(piece.Fragment) == r.Next && (piece.Fragments > 0 || r.TakenBytes > 0); !inTurn {
			if err := rc.checkRoom(r, piece.Number); err != nil {
				return err
			}
		}
		if err := rc.spool.save(r, piece.Number, plaintext); err != nil {
			return err
		}
	}
	r.CameOrLost.Add(piece.Number, piece.Number+1)
	r.AckedBelow, r.End = max(r.AckedBelow, piece.AckedBelow), max(r.End, piece.End)
	r.noteGaps()
	rc.store.Changed = true
	return rc.drainStream(ctx, piece.Name)
}

func (rc *Receiver) stoppedAtEnd() bool { return rc.UntilEnd && rc.Ended > 0 }

func (rc *Receiver) findRun(piece *format.Piece) *run {
	for _, r := range slices.Backward(rc.state.Runs[piece.Name]) {
		if r.ID == piece.Run && r.Log == nil {
			return r
		}
	}
	return rc.newRun(piece)
}

// checkRoom returns a format.Unusable if the piece with this number may not go to the spool.
func (rc *Receiver) checkRoom(r *run, number uint64) error {
	var bytes uint64
	for _, other := range rc.state.all() {
		if !other.written() { // each gap may cost a block, and takes room in the state
			bytes += other.spooledBytes() + uint64(len(other.CameOrLost))*slotBytes
		}
	}
	if rc.SpoolBytesMax == 0 || bytes < uint64(rc.SpoolBytesMax) {
		return nil
	}
	if !r.refused || number < r.refusedFrom {
		r.refused, r.refusedFrom = true, number
	}
	return format.Unusable{Cause: ErrSpoolFull}
}

func (rc *Receiver) newRun(piece *format.Piece) *run {
	rc.forgetBeyond(rememberedMax-1, (*run).over)
	rc.forgetBeyond(openMax-1, func(r *run) bool { return !r.over() && r.written() })
	runs := rc.state.Runs[piece.Name]
	r := &run{ID: piece.Run, StartedNs: piece.StartedNs, Sender: piece.Counter, FirstSeen: time.Now(), Hubs: map[string]bool{}}
	rc.tellOfClash(r, piece)
	// A run that began earlier than one that is being written goes after it, since that cannot be undone.
	place := len(runs)
	for place > 0 && !runs[place-1].Begun && runs[place-1].StartedNs > r.StartedNs {
		place--
	}
	if place > 0 && runs[place-1].StartedNs > r.StartedNs {
		rc.store.Log.Warn(r.describe(piece.Name) + " follows a later run: a hub was away, or the sender's clock has gone back")
	}
	rc.state.Runs[piece.Name] = slices.Insert(runs, place, r)
	return r
}

// tellOfClash says if a new run joins what another has sent. Between two epochs of a log, tellOfBeginning does.
func (rc *Receiver) tellOfClash(r *run, piece *format.Piece) {
	if runs := rc.state.Runs[piece.Name]; len(runs) > 0 {
		if last := runs[len(runs)-1]; last.Sender != r.Sender && (last.Log == nil || piece.Kind != format.Log) {
			rc.store.Clash("%s joins that of another sender, or of one that has lost its state", r.describe(piece.Name))
		}
	} else if info, absent := rc.store.Top.Stat(piece.Name); rc.folder != nil && absent == nil && info.IsFile() && info.Size > 0 {
		rc.store.Clash("%s is appended to a file that was there before it", r.describe(piece.Name))
	}
}

func (rc *Receiver) setAside(r *run, piece *format.Piece) error {
	name := fmt.Sprintf("%s-%x-%d", piece.Name, r.ID[:4], piece.Offset)
	rc.store.Problem("%s: %d bytes from byte %d came after they were reported lost, and are kept as %s",
		r.describe(piece.Name), len(piece.Data), piece.Offset, rc.store.Aside.Path(name))
	return tree.WriteFile(rc.store.Aside, name, os.O_TRUNC, piece.Data)
}

// forgetBeyond keeps so many runs of a kind, and forgets those that have been quiet the longest. A stream's name goes with its last run.
func (rc *Receiver) forgetBeyond(keep int, ofKind func(*run) bool) {
	type named struct {
		name string
		*run
	}
	var runs []named
	for name, r := range rc.state.all() {
		if ofKind(r) && rc.state.Tails[name] == nil {
			runs = append(runs, named{name, r})
		}
	}
	if len(runs) <= keep {
		return
	}
	slices.SortFunc(runs, func(a, b named) int { return b.LastSeen.Compare(a.LastSeen) })
	for _, old := range runs[keep:] {
		if !old.over() && old.Log == nil {
			rc.store.Problem("%s has no end after %d bytes, and is forgotten, since over %d streams are open", old.describe(old.name), old.Offset, keep)
		}
		rc.state.Runs[old.name] = slices.DeleteFunc(rc.state.Runs[old.name], func(r *run) bool { return r == old.run })
		if len(rc.state.Runs[old.name]) == 0 {
			delete(rc.state.Runs, old.name)
			delete(rc.state.Lengths, old.name)
		}
	}
}
