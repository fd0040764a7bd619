// The two reads: a snapshot and a page of events.

package nhsp

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"time"

	"slimhub/hub"
)

// eventBytes is the most that an event adds to its chunk. It counts toward a page's size, or tiny chunks would make huge pages.
const eventBytes = 200

func (s *Server) snapshot(w http.ResponseWriter, r *http.Request) *failure {
	q, f := parseQuery(r.URL.RawQuery)
	if f != nil {
		return f
	}
	newestMs := q.since
	return s.list(w, r, "records", s.hub.Snapshot(q.since),
		func(out *output, c hub.Chunk) bool {
			out.record(c)
			newestMs = arrivalMs(c)
			return true
		},
		func(out *output) { out.number(`],"maxUpdatedAt":`, newestMs) })
}

func (s *Server) events(w http.ResponseWriter, r *http.Request) *failure {
	q, f := parseQuery(r.URL.RawQuery)
	if f != nil {
		return f
	}
	var chunks iter.Seq2[hub.Chunk, error]
	var passedOver *hub.Unreadable // the first
	if q.creates {
		chunks = s.hub.Pull(uint64(q.since), func(u hub.Unreadable) { passedOver = cmp.Or(passedOver, &u) })
	}
	var count, bytes int64
	var lastSeq uint64
	return s.list(w, r, "events", chunks,
		func(out *output, c hub.Chunk) bool {
			out.event(c)
			count, bytes, lastSeq = count+1, bytes+int64(len(c.Payload))+eventBytes, c.Seq
			return count < q.limit && bytes < s.pageBytesMax
		},
		func(out *output) {
			out.number(`],"maxSeq":`, int64(max(s.hub.Status().LastSeq, lastSeq)))
			if passedOver != nil {
				out.number(`,"unreadable":{"seq":`, int64(passedOver.Seq))
				out.text(`,"id":"` + passedOver.ID + `"}`)
			}
		})
}

// list streams {"KEY":[…],…}. It calls item for each chunk until that returns false, and then end.
func (s *Server) list(w http.ResponseWriter, r *http.Request, key string, chunks iter.Seq2[hub.Chunk, error],
	item func(*output, hub.Chunk) bool, end func(*output)) *failure {
	w.Header().Set("Vary", "Accept-Encoding")
	compress := acceptsGzip(r.Header)
	if r.Method == http.MethodHead { // it reads no chunk, so none counts as delivered
		if compress {
			w.Header().Set("Content-Encoding", "gzip")
		}
		return nil
	}
	if f := s.reserve(s.readers, 1); f != nil {
		return f
	}
	defer s.readers.Release(1)
	out := s.newOutput(w, &largeBuffers, compress)
	defer out.release()

	out.text(`{"` + key + `":[`)
	if chunks != nil {
		separator, more := "", true
		for c, err := range chunks {
			if !more { // only now, since the hub counts a chunk as delivered when the next is asked for
				break
			}
			if err != nil {
				return s.readFailed(out, err)
			}
			out.text(separator)
			separator = ","
			more = item(out, c)
			if out.err != nil {
				break
			}
		}
	}
	end(out)
	out.text("}")
	out.finish()
	return nil
}

// readFailed never lets part of an answer pass for the whole: once that has begun,
// it drops the connection, which leaves the JSON and the chunked encoding both unfinished.
func (s *Server) readFailed(out *output, err error) *failure {
	s.failedReads.Add(1, "error", err)
	if out.begun {
		panic(http.ErrAbortHandler)
	}
	what := "its ring"
	if chunk, ok := errors.AsType[hub.Unreadable](err); ok { // its own text has a path, which stays in the log
		what = fmt.Sprintf("chunk %s (seq %d)", cmp.Or(chunk.ID, "of unknown id"), chunk.Seq)
	}
	return unavailable(string(hub.IO), "the hub cannot read "+what+": see its log")
}

func arrivalMs(c hub.Chunk) int64 { return c.ArrivalNs / int64(time.Millisecond) }
