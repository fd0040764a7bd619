//go:build cgo && !purego && !goengine

// Puts, one at a time or in batches. Neither allocates on the Go heap.

package zenohc

/*
#include "fast.h"

// A put goes to remote sessions only, so it runs no callback.
#cgo noescape zen_put
#cgo nocallback zen_put
#cgo noescape zen_put_batch
#cgo nocallback zen_put_batch
*/
import "C"

import (
	"unsafe"

	"slimhub/internal/zen/api"
)

var priorities = [...]C.z_priority_t{
	api.Normal: C.Z_PRIORITY_DATA,
	api.Urgent: C.Z_PRIORITY_INTERACTIVE_HIGH,
	api.Bulk:   C.Z_PRIORITY_DATA_LOW,
}

func toC(q api.QoS) C.zen_qos {
	return C.zen_qos{priority: priorities[q.Priority], block: C.bool(q.Block), flush: C.bool(q.Flush)}
}

// Put implements [api.Session].
func (s *Session) Put(key, payload, attachment []byte, qos api.QoS) error {
	if !s.inUse.TryRLock() {
		return api.ErrClosed
	}
	defer s.inUse.RUnlock()
	return resultError(C.zen_put(s.c, chars(key), size(key), chars(payload), size(payload), chars(attachment), size(attachment), toC(qos)))
}

// Delete implements [api.Session].
func (s *Session) Delete(key []byte) error {
	if !s.inUse.TryRLock() {
		return api.ErrClosed
	}
	defer s.inUse.RUnlock()
	return resultError(C.zen_delete(s.c, chars(key), size(key)))
}

// PutBatch implements [api.Session].
func (s *Session) PutBatch(b *api.Batch, qos api.QoS) error {
	bytes, lengths := b.Bytes, b.Lengths
	b.Reset()
	if len(lengths) == 0 {
		return nil
	}
	if !s.inUse.TryRLock() {
		return api.ErrClosed
	}
	defer s.inUse.RUnlock()
	return resultError(C.zen_put_batch(s.c, chars(bytes), (*C.zen_lengths)(unsafe.Pointer(&lengths[0])), C.size_t(len(lengths)), toC(qos)))
}
