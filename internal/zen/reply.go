// Answering a get, during its callback or after it.

package zen

/*
#include "fast.h"

// Only gets from remote sessions are served, so a reply runs no callback.
#cgo noescape zen_query_reply
#cgo nocallback zen_query_reply
#cgo noescape zen_query_refuse
#cgo nocallback zen_query_refuse
*/
import "C"

// An Asker is a get that waits for replies. Use it from one goroutine at a time, and
// call Finish exactly once. Each method blocks while the asker's link is full.
type Asker struct{ query *C.z_owned_query_t }

// Keep holds the get open after the callback. It keeps none of the borrowed bytes.
func (q Query) Keep() Asker { return Asker{C.zen_query_keep(q.loaned)} }

// Reply sends one reply, whose key must intersect the get's.
func (a Asker) Reply(key, payload, attachment []byte) error {
	return resultError(C.zen_query_reply(a.query, chars(key), size(key), chars(payload), size(payload), chars(attachment), size(attachment)))
}

// Refuse sends an error reply.
func (a Asker) Refuse(reason string) error {
	text := []byte(reason)
	return resultError(C.zen_query_refuse(a.query, chars(text), size(text)))
}

// Finish tells the asker that no more replies will come.
func (a Asker) Finish() { C.zen_query_finish(a.query) }
