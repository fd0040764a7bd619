// What is remembered of a node. All of it has a bound, whatever the node says.

package watch

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"slimhub/internal/wire"
)

const (
	// HistorySpan is how far back the backlog is remembered, in at most pointsMax points.
	HistorySpan = 6 * time.Hour
	pointsMax   = 72

	hourSeconds = 3600
	dayHours    = 24
)

// A Record is the part of a node that is saved.
type Record struct {
	// LastSeen is zero for a node that has never dialled, and StatusAt for one that has never answered.
	LastSeen time.Time   `json:"last_seen,omitzero"`
	StatusAt time.Time   `json:"status_at,omitzero"`
	Status   wire.Status `json:"status,omitzero"`
	Backlog  []Point     `json:"backlog,omitempty"`
	// Lost counts lost chunks across restarts of the hub, whose own totals begin again each time.
	Lost   uint64    `json:"lost,omitzero"`
	LostAt time.Time `json:"lost_at,omitzero"`
	// BytesIn came from the node, and BytesOut went to it, since it was first seen.
	BytesIn  uint64 `json:"bytes_in"`
	BytesOut uint64 `json:"bytes_out"`
	// Hourly holds the sum of both for the last day, by the hour since 1970.
	Hourly map[int64]uint64 `json:"hourly,omitempty"`
}

// A Point is the size of the backlog at a Unix time.
type Point struct {
	At    int64 `json:"at"`
	Bytes int64 `json:"bytes"`
}

func (r Record) clone() Record {
	r.Backlog, r.Hourly = slices.Clone(r.Backlog), maps.Clone(r.Hourly)
	return r
}

func (r *Record) addTraffic(in, out uint64, now time.Time) {
	if in+out == 0 {
		return
	}
	r.BytesIn, r.BytesOut = r.BytesIn+in, r.BytesOut+out
	hour := now.Unix() / hourSeconds
	if r.Hourly == nil {
		r.Hourly = map[int64]uint64{}
	}
	r.Hourly[hour] += in + out
	maps.DeleteFunc(r.Hourly, func(other int64, _ uint64) bool { return !sameDay(other, hour) })
}

func sameDay(earlier, hour int64) bool { return hour-dayHours < earlier && earlier <= hour }

// DayBytes is what its uplink has carried, both ways, in this hour and the 23 before.
func (r Record) DayBytes(now time.Time) (sum uint64) {
	for hour, bytes := range r.Hourly {
		if sameDay(hour, now.Unix()/hourSeconds) {
			sum += bytes
		}
	}
	return sum
}

func (r *Record) addStatus(s wire.Status, now time.Time) {
	for _, field := range reflect.ValueOf(&s).Elem().Fields() {
		if field.Kind() == reflect.String {
			field.SetString(clip(field.String()))
		}
	}
	lost := lostIn(s)
	if s.InstanceID == r.Status.InstanceID {
		lost -= min(lost, lostIn(r.Status))
	}
	if lost > 0 {
		r.Lost, r.LostAt = r.Lost+lost, now
	}
	r.Status, r.StatusAt = s, now
	r.addPoint(Point{now.Unix(), max(s.PendingBytes, 0)})
}

func lostIn(s wire.Status) uint64 {
	return s.EvictedTotal + s.ExpiredTotal + s.CorruptTotal + s.DroppedTotal
}

func clip(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), textBytesMax)], ""))
}

// addPoint makes room where the points are closest, so that a busy hour does not push out the quiet ones.
func (r *Record) addPoint(p Point) {
	points := append(slices.DeleteFunc(r.Backlog, func(old Point) bool {
		return old.At >= p.At || old.At < p.At-int64(HistorySpan.Seconds())
	}), p)
	if len(points) > pointsMax {
		closest := 1
		for i := 2; i < len(points)-1; i++ {
			if points[i+1].At-points[i-1].At < points[closest+1].At-points[closest-1].At {
				closest = i
			}
		}
		points = slices.Delete(points, closest, closest+1)
	}
	r.Backlog = points
}
