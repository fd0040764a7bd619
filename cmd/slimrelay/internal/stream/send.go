// The sending end: gather what comes into pieces, and let none wait long.

package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/outbound"
)

// Poll is how often a sender sees whether data has lingered long enough, or it has been told to stop.
const Poll = 100 * time.Millisecond

// A Writer numbers the bytes of one run.
type Writer struct {
	run    *outbound.Run
	kind   format.Kind
	offset uint64
	// linger is how long data waits for more to fill its piece. A hub counts a small chunk as 4 KiB.
	linger time.Duration
	buffer []byte
	// due is when the buffer must be sent, if it is not empty.
	due time.Time
}

// NewWriter starts a stream of format.Bytes or format.Samples.
func NewWriter(run *outbound.Run, kind format.Kind, linger time.Duration) *Writer {
	return &Writer{run: run, kind: kind, linger: linger, buffer: make([]byte, 0, run.DataBytesMax)}
}

// WriteWhole adds data that a receiver gets whole or not at all.
func (w *Writer) WriteWhole(ctx context.Context, data []byte) error {
	if len(w.buffer)+len(data) > cap(w.buffer) {
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
	size := cap(w.buffer)
	if len(data) <= size {
		w.grow(copy(w.buffer[len(w.buffer):size], data))
		return nil
	}
	fragments := (len(data) + size - 1) / size
	for fragment := range fragments {
		header := format.Header{Fragment: uint16(fragment), Fragments: uint16(fragments)}
		if err := w.send(ctx, header, data[fragment*size:min((fragment+1)*size, len(data))]); err != nil {
			return err
		}
	}
	return nil
}

// Skip leaves a gap of that many bytes, which the receiver reports.
func (w *Writer) Skip(ctx context.Context, bytes uint64) error {
	err := w.flush(ctx)
	w.offset += bytes
	return err
}

// FlushIfDue sends the buffer if it is full or has lingered.
func (w *Writer) FlushIfDue(ctx context.Context) error {
	if len(w.buffer) < cap(w.buffer) && time.Now().Before(w.due) {
		return nil
	}
	return w.flush(ctx)
}

// End sends the last piece, and waits for hubs to have them all.
func (w *Writer) End(ctx context.Context, how format.End) error {
	// The last piece can then say that all the others were ACKed, which tells lost ones from late.
	if err := w.run.Flush(ctx); err != nil {
		return err
	}
	if err := w.send(ctx, format.Header{End: how}, w.buffer); err != nil {
		return err
	}
	return w.run.Flush(ctx)
}

func (w *Writer) grow(bytes int) {
	if len(w.buffer) == 0 {
		w.due = time.Now().Add(w.linger)
	}
	w.buffer = w.buffer[:len(w.buffer)+bytes]
}

func (w *Writer) flush(ctx context.Context) error {
	if len(w.buffer) == 0 {
		return w.run.Refusal()
	}
	data := w.buffer
	w.buffer = w.buffer[:0]
	return w.send(ctx, format.Header{}, data)
}

func (w *Writer) send(ctx context.Context, header format.Header, data []byte) error {
	header.Kind, header.Offset = w.kind, w.offset
	w.offset += uint64(len(data))
	return w.run.Send(ctx, header, data)
}

// Send sends input until it ends, or ctx does.
func Send(ctx context.Context, run *outbound.Run, input *os.File, linger time.Duration) error {
	sending, cancel := outbound.WithGrace(ctx)
	defer cancel()
	w := NewWriter(run, format.Bytes, linger)
	for ctx.Err() == nil {
		if err := w.read(input); errors.Is(err, io.EOF) && ctx.Err() == nil {
			return w.End(sending, format.Finished)
		} else if err != nil && !errors.Is(err, io.EOF) {
			return errors.Join(fmt.Errorf("reading the input: %w", err), w.End(sending, format.Stopped))
		}
		if err := w.FlushIfDue(sending); err != nil {
			return err
		}
	}
	run.Log.Warn("stopping before the end of the input")
	return w.End(sending, format.Stopped)
}

// read waits only briefly, so no byte is ever held by a read that nobody waits for.
func (w *Writer) read(input *os.File) error {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(input.Fd()), Events: unix.POLLIN}}, int(Poll.Milliseconds()))
	if errors.Is(err, unix.EINTR) {
		return nil
	} else if err != nil || ready == 0 {
		return err
	}
	bytes, err := input.Read(w.buffer[len(w.buffer):cap(w.buffer)])
	w.grow(bytes)
	return err
}
