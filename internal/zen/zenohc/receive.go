//go:build cgo && !purego && !goengine

// Subscriptions and queryables, whose callbacks borrow Zenoh's bytes.

package zenohc

// #include "fast.h"
import "C"

import (
	"runtime/cgo"
	"unsafe"

	"slimhub/internal/zen/api"
)

// Subscribe implements [api.Session].
func (s *Session) Subscribe(key string, handle func(api.Sample)) (*api.Declaration, error) {
	return s.declare(key, func() (func(), error) {
		r := newReceiver(func(m *C.zen_message) {
			handle(api.Sample{Key: borrow(m.key), Payload: borrow(m.payload), Attachment: borrow(m.attachment), Delete: bool(m.is_delete)})
		})
		subscriber, text := new(C.z_owned_subscriber_t), []byte(key)
		result := C.zen_subscribe(s.c, subscriber, chars(text), size(text), C.uintptr_t(cgo.NewHandle(r)))
		return func() {
			C.z_subscriber_drop(C.z_subscriber_move(subscriber))
			<-r.done
		}, resultError(result)
	})
}

// Serve implements [api.Session].
func (s *Session) Serve(key string, handle func(api.Query)) (*api.Declaration, error) {
	return s.declare(key, func() (func(), error) {
		r := newReceiver(func(m *C.zen_message) {
			handle(api.Query{Key: borrow(m.key), Parameters: borrow(m.parameters), Payload: borrow(m.payload), Keeper: loanedQuery{m.query}})
		})
		queryable, text := new(C.z_owned_queryable_t), []byte(key)
		result := C.zen_serve(s.c, queryable, chars(text), size(text), C.uintptr_t(cgo.NewHandle(r)))
		return func() {
			C.z_queryable_drop(C.z_queryable_move(queryable))
			<-r.done
		}, resultError(result)
	})
}

type receiver struct {
	handle func(*C.zen_message)
	// done is closed when Zenoh has made its last call.
	done chan struct{}
}

func newReceiver(handle func(*C.zen_message)) *receiver {
	return &receiver{handle: handle, done: make(chan struct{})}
}

//export zenReceive
func zenReceive(handle C.uintptr_t, message *C.zen_message) {
	cgo.Handle(handle).Value().(*receiver).handle(message)
}

//export zenReceiverDone
func zenReceiverDone(handle C.uintptr_t) {
	close(cgo.Handle(handle).Value().(*receiver).done)
	cgo.Handle(handle).Delete()
}

func borrow(span C.zen_span) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(span.data)), span.len)
}
