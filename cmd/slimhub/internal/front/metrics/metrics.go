// Package metrics is the front end for monitoring: /metrics in Prometheus's
// text format, and /healthz. It writes that format itself, because the lightest
// library adds 400 KB to the program and has no help texts.
//
// Of slimhub it imports only wire, whose Status names and describes the figures in its tags.
// Syncs.mu is its one lock.
package metrics

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	"slimhub/internal/wire"
)

const prefix = "slimhub_"

var levelNumbers = map[wire.Level]float64{wire.Normal: 0, wire.Warning: 1, wire.Critical: 2}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func writeStatus(w io.Writer, s wire.Status) {
	writeHeader(w, "info", "gauge", "Which hub this is. Always 1.")
	escape := labelEscaper.Replace
	labels := fmt.Sprintf(`{hub_id="%s",ring_id="%s",version="%s",on_full="%s",engine="%s",instance_id="%s"}`,
		escape(s.HubID), escape(s.RingID), escape(s.Version), escape(s.OnFull), escape(s.Engine), escape(s.InstanceID))
	writeSample(w, "info"+labels, 1)

	status := reflect.ValueOf(s)
	for i := range status.NumField() {
		tag := status.Type().Field(i).Tag
		if tag.Get("help") == "" {
			continue
		}
		name, kind := cmp.Or(tag.Get("metric"), tag.Get("json")), "gauge"
		if strings.HasSuffix(name, "_total") {
			kind = "counter"
		}
		writeHeader(w, name, kind, tag.Get("help"))
		writeSample(w, name, inBaseUnits(tag.Get("json"), numberIn(status.Field(i))))
	}
}

func numberIn(field reflect.Value) float64 {
	switch {
	case field.CanInt():
		return float64(field.Int())
	case field.CanUint():
		return float64(field.Uint())
	case field.CanFloat():
		return field.Float()
	case field.Kind() == reflect.String:
		return levelNumbers[wire.Level(field.String())]
	case field.Bool():
		return 1
	}
	return 0
}

// inBaseUnits turns milliseconds into seconds and percentages into ratios, as Prometheus asks.
func inBaseUnits(jsonName string, value float64) float64 {
	switch {
	case strings.HasSuffix(jsonName, "_ms"):
		return value / 1000
	case strings.HasSuffix(jsonName, "_pct"):
		return value / 100
	}
	return value
}

// A failed write means that the scraper has gone, so these ignore it.

func writeHeader(w io.Writer, name, kind, help string) {
	_, _ = fmt.Fprintf(w, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", prefix+name, help, kind)
}

func writeSample(w io.Writer, nameAndLabels string, value float64) {
	_, _ = fmt.Fprintf(w, "%s%s %s\n", prefix, nameAndLabels, number(value))
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
