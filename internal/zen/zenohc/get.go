//go:build cgo && !purego && !goengine

// Asking: gets and their replies.

package zenohc

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/BooleanCat/option"
	"github.com/eclipse-zenoh/zenoh-go/zenoh"

	"slimhub/internal/zen/api"
)

// Ask implements [api.Session].
func (s *Session) Ask(r api.Request, handle func(api.Reply), done func()) error {
	if !s.inUse.TryRLock() {
		return api.ErrClosed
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
	set := func(flag *bool) {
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
		Drop: func() { set(&dropped) },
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
	set(&started)
	return nil
}

// Get implements [api.Session].
func (s *Session) Get(ctx context.Context, r api.Request, handle func(api.Reply)) error {
	return api.Get(ctx, s, r, handle)
}

func newReply(reply zenoh.Reply) api.Reply {
	if !reply.IsOk() {
		refusal := reply.Err().Unwrap()
		return api.Reply{Payload: refusal.Payload().Bytes(), IsError: true}
	}
	sample := reply.Ok().Unwrap()
	return api.Reply{
		Key:        sample.KeyExpr().String(),
		Payload:    sample.Payload().Bytes(),
		Attachment: sample.Attachement().UnwrapOrZero().Bytes(),
	}
}
