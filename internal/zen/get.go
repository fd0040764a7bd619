// Asking: gets and their replies.

package zen

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/BooleanCat/option"
	"github.com/eclipse-zenoh/zenoh-go/zenoh"
)

// A Request is a get. It goes to every queryable that matches, and replies keep their order.
type Request struct {
	Key        string
	Parameters string // "name=value;name=value"
	Payload    []byte
	Priority   Priority
	Timeout    time.Duration // 0 is Zenoh's 10 s; for Get, the context's deadline if it has one
}

// A Reply is one answer to a get. Its slices are the receiver's to keep.
type Reply struct {
	Key                 string // empty in an error reply
	Payload, Attachment []byte
	// IsError marks an error reply, whose Payload is the reason.
	// When a get times out, Zenoh itself sends one that says "Timeout".
	IsError bool
}

// Ask starts a get. It calls handle for each reply and then, unless it fails, done once.
// Both are Zenoh callbacks. With no queryable in reach, done comes at once.
func (s *Session) Ask(r Request, handle func(Reply), done func()) error {
	if !s.inUse.TryRLock() {
		return ErrClosed
	}
	defer s.inUse.RUnlock()
	if strings.ContainsRune(r.Parameters, 0) {
		return fmt.Errorf("get %q: a NUL in the parameters", r.Key)
	}
	options := zenoh.GetOptions{
		Target:             option.Some(zenoh.QueryTargetAll),
		Consolidataion:     option.Some(zenoh.NewQueryConsolidataion(zenoh.ConsolidationModeNone)),
		Priority:           option.Some(zenoh.Priority(priorities[r.Priority])),
		AllowedDestination: option.Some(remoteOnly),
		TimeoutMs:          uint64((max(r.Timeout, 0) + time.Millisecond - 1).Milliseconds()),
	}
	if len(r.Payload) > 0 {
		options.Payload = option.Some(zenoh.NewZBytes(r.Payload))
	}
	// Zenoh drops the closure of a get that fails too, before the call returns.
	var mu sync.Mutex
	var started, dropped bool
	mark := func(flag *bool) {
		mu.Lock()
		*flag = true
		both := started && dropped
		mu.Unlock()
		if both {
			done()
		}
	}
	closure := zenoh.Closure[zenoh.Reply]{
		Call: func(reply zenoh.Reply) { handle(newReply(reply)) },
		Drop: func() { mark(&dropped) },
	}
	err := call(func() error {
		key, err := zenoh.NewKeyExpr(r.Key)
		if err == nil {
			_, err = s.zenoh.Get(key, r.Parameters, closure, &options)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("get %q: %w", r.Key, err)
	}
	mark(&started)
	return nil
}

// Get is Ask that waits for the last reply, or for ctx to end.
// handle is called for one reply at a time, and never after Get has returned.
func (s *Session) Get(ctx context.Context, r Request, handle func(Reply)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if deadline, ok := ctx.Deadline(); ok && r.Timeout == 0 {
		// A little later, so that the caller sees its own deadline and not Zenoh's error reply.
		r.Timeout = max(time.Until(deadline), 0) + time.Second
	}
	var mu sync.Mutex
	returned := false
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		returned = true
	}()
	done := make(chan struct{})
	err := s.Ask(r, func(reply Reply) {
		mu.Lock()
		defer mu.Unlock()
		if !returned {
			handle(reply)
		}
	}, func() { close(done) })
	if err != nil {
		return err
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func newReply(reply zenoh.Reply) Reply {
	if !reply.IsOk() {
		refusal := reply.Err().Unwrap()
		return Reply{Payload: refusal.Payload().Bytes(), IsError: true}
	}
	sample := reply.Ok().Unwrap()
	return Reply{
		Key:        sample.KeyExpr().String(),
		Payload:    sample.Payload().Bytes(),
		Attachment: sample.Attachement().UnwrapOrZero().Bytes(),
	}
}
