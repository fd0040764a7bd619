// Package report puts together the one status that every front end gives.
// It imports hub, wire and zen, and has no lock.
package report

import (
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// A Reporter knows where each field of the status comes from.
type Reporter struct {
	Hub            *hub.Hub
	HubID, Version string
	TTL            time.Duration
	// LostLogLines, if set, returns how many lines the log has had to drop.
	LostLogLines func() uint64

	addLinks atomic.Pointer[func(*wire.Status)]
}

// Add names the function that fills in the fields about links. Until then they are zero.
func (r *Reporter) Add(links func(*wire.Status)) { r.addLinks.Store(&links) }

// Status waits for neither the disk nor a link.
func (r *Reporter) Status() wire.Status {
	s := spell(r.Hub.Status())
	s.HubID, s.Version, s.Engine, s.TTLS = r.HubID, r.Version, zen.Engine, new(r.TTL.Seconds())
	if r.LostLogLines != nil {
		s.LostLogLineTotal = r.LostLogLines()
	}
	if add := r.addLinks.Load(); add != nil {
		(*add)(&s)
	}
	return s
}

// spell gives what the hub knows in the terms of the wire. Most fields say by a tag where they come from.
func spell(known hub.Status) wire.Status {
	s := wire.Status{
		RingID: wire.FormatID(known.RingID), InstanceID: wire.FormatID(known.InstanceID), Level: wire.Level(known.Level.String()),
		MaxBatchBytes: wire.BatchBytesMax(known.MaxChunkBytes), MaxBatchChunks: wire.BatchChunksMax, MaxPostponedChunks: wire.PostponedMax,
		MaxWaitS: int(wire.WaitMax.Seconds()),
	}
	from, to := reflect.ValueOf(known), reflect.ValueOf(&s).Elem()
	for i := range to.NumField() {
		field := to.Type().Field(i)
		if name := field.Tag.Get("hub"); name != "" {
			to.Field(i).Set(inUnitOf(field.Name, from.FieldByName(name)).Convert(field.Type))
		}
	}
	return s
}

// inUnitOf turns a duration into milliseconds for a field whose name ends in Ms, and else into seconds.
func inUnitOf(field string, value reflect.Value) reflect.Value {
	duration, isDuration := reflect.TypeAssert[time.Duration](value)
	switch {
	case !isDuration:
		return value
	case strings.HasSuffix(field, "Ms"):
		return reflect.ValueOf(duration.Milliseconds())
	}
	return reflect.ValueOf(float64(duration.Milliseconds()) / 1000)
}
