// The page: page.html, and the words and plots that go in it. Package html/template keeps all of them text.

package web

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/docker/go-units"

	"slimhub/cmd/slimfleet/internal/watch"
	"slimhub/internal/creds"
)

// A plot has this size, which page.html repeats.
const plotWidth, plotHeight = 120, 20

//go:embed page.html
var pageText string

var pageTemplate = template.Must(template.New("page").Parse(pageText))

type page struct {
	watch.Report
	Rows []row
	// Members counts the nodes that are not revoked, and Troubled those of them that are not fine.
	Members, Troubled, Linked, Consumers int
	Backlog                              string
	// Span is how far back the plots go.
	Span string
}

type row struct {
	Class, Name, State, Why, Version string
	Seen, SeenAt, Uplink             string
	// The rest is empty for a node that has never given its status.
	Asked, Backlog, Oldest, Plot, Peak string
	FillPct                            int
	Lost                               uint64
}

var classes = map[watch.Severity]string{watch.Bad: "bad", watch.Poor: "poor", watch.Fine: "fine", watch.Retired: "retired"}

func writePage(w io.Writer, r watch.Report) {
	from := r.At.Unix() - 1
	for _, n := range r.Nodes {
		if len(n.Backlog) > 0 {
			from = min(from, max(n.Backlog[0].At, r.At.Add(-watch.HistorySpan).Unix()))
		}
	}
	p := page{Report: r, Linked: r.Links[creds.Edge], Consumers: r.Links[creds.Consumer], Span: span(float64(r.At.Unix() - from))}
	var backlog float64
	for _, n := range r.Nodes {
		p.Rows = append(p.Rows, rowOf(n, from, r.At))
		if n.Severity < watch.Fine {
			p.Troubled++
		}
		if !n.Revoked {
			p.Members++
			backlog += float64(max(n.Status.PendingBytes, 0))
		}
	}
	p.Backlog = size(backlog)
	_ = pageTemplate.Execute(w, p) // the reader has gone
}

func rowOf(n watch.Node, from int64, now time.Time) row {
	r := row{
		Class: classes[n.Severity], Name: n.Name, State: n.State, Why: n.Why, Version: n.Status.Version,
		Seen: "never", Lost: n.Lost, FillPct: min(max(n.Status.UsagePct, 0), 100),
	}
	if !n.LastSeen.IsZero() {
		r.Seen, r.SeenAt = span(now.Sub(n.LastSeen).Seconds())+" ago", n.LastSeen.UTC().Format(time.RFC3339)
		r.Uplink = size(float64(n.DayBytes(now)))
	}
	if !n.StatusAt.IsZero() {
		r.Asked, r.Backlog = span(now.Sub(n.StatusAt).Seconds())+" ago", size(float64(max(n.Status.PendingBytes, 0)))
		r.Plot, r.Peak = plot(n.Backlog, from, now.Unix())
	}
	if n.Status.PendingChunks > 0 {
		r.Oldest = span(n.Status.OldestPendingRealAgeS)
	}
	return r
}

// plot returns the points of a line whose top is the node's own peak. It ends at the latest status.
func plot(points []watch.Point, from, to int64) (line, peak string) {
	var top int64
	for _, p := range points {
		if p.At >= from {
			top = max(top, p.Bytes)
		}
	}
	var text strings.Builder
	for _, p := range points {
		if p.At < from || p.At > to {
			continue
		}
		xy := fmt.Sprintf("%d,%.0f ", plotWidth*(p.At-from)/(to-from), plotHeight*(1-float64(p.Bytes)/float64(max(top, 1))))
		if text.Len() == 0 {
			text.WriteString(xy) // twice, so that a lone point is drawn too
		}
		text.WriteString(xy)
	}
	return text.String(), size(float64(top))
}

func size(bytes float64) string {
	return strings.Replace(units.CustomSize("%.1f %s", bytes, 1024, []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}), ".0 B", " B", 1)
}

func span(seconds float64) string {
	const minute, hour, day = 60, 3600, 86400
	switch {
	case seconds < 2*minute:
		return fmt.Sprintf("%.0f s", max(seconds, 0))
	case seconds < 2*hour:
		return fmt.Sprintf("%.0f min", seconds/minute)
	case seconds < 2*day:
		return fmt.Sprintf("%.0f h", seconds/hour)
	}
	return fmt.Sprintf("%.0f days", min(seconds/day, 99999))
}
