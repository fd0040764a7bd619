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
	var labels []string
	status := reflect.ValueOf(s)
	for i := range status.NumField() {
		field, value := status.Type().Field(i), status.Field(i)
		switch name := metricName(field); name {
		case "none":
		case "label":
			labels = append(labels, field.Tag.Get("json")+`="`+labelEscaper.Replace(value.String())+`"`)
		default:
			kind := "gauge"
			if strings.HasSuffix(name, "_total") {
				kind = "counter"
			}
			writeHeader(w, name, kind, field.Tag.Get("help"))
			writeSample(w, name, inBaseUnits(field.Tag.Get("json"), numberIn(value)))
		}
	}
	writeHeader(w, "info", "gauge", "Which hub this is. Always 1.")
	writeSample(w, "info{"+strings.Join(labels, ",")+"}", 1)
}

func metricName(field reflect.StructField) string {
	return cmp.Or(field.Tag.Get("metric"), field.Tag.Get("json"))
}

func numberIn(field reflect.Value) float64 {
	switch field = reflect.Indirect(field); {
	case !field.IsValid():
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
