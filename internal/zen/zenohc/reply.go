//go:build cgo && !purego && !goengine

// Answering a get, during its callback or after it.

package zenohc

/*
#include "fast.h"

// Only gets from remote sessions are served, so a reply runs no callback.
#cgo noescape zen_query_reply
#cgo nocallback zen_query_reply
#cgo noescape zen_query_refuse
#cgo nocallback zen_query_refuse
*/
import "C"

import "slimhub/internal/zen/api"

type loanedQuery struct{ query *C.z_loaned_query_t }

func (q loanedQuery) Keep() api.Asker { return keptQuery{C.zen_query_keep(q.query)} }

type keptQuery struct{ query *C.z_owned_query_t }

func (a keptQuery) Reply(key, payload, attachment []byte) error {
	return resultError(C.zen_query_reply(a.query, chars(key), size(key), chars(payload), size(payload), chars(attachment), size(attachment)))
}

func (a keptQuery) Refuse(reason string) error {
	text := []byte(reason)
	return resultError(C.zen_query_refuse(a.query, chars(text), size(text)))
}

func (a keptQuery) Finish() { C.zen_query_finish(a.query) }

func (a keptQuery) FinishThen(left func(ok bool)) {
	a.Finish()
	left(true)
}
