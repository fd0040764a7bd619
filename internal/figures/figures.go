// Package figures writes hubs' statuses in Prometheus's text format: a hub its own, and a fleet's router
// every node's. It writes that format itself, because the lightest library adds 400 KB to the hub and has no
// help texts. The tags of wire.Status name and describe the figures. server.go has the server that both are scraped from.
//
// A failed write means that the scraper has gone, so it is ignored.
package figures

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	"slimhub/internal/wire"
)

// Prefix begins the name of each of a hub's figures.
const Prefix = "slimhub_"

var levelNumbers = map[wire.Level]float64{wire.Normal: 0, wire.Warning: 1, wire.Critical: 2}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// WriteStatuses writes every figure of each status. With byHub, each has its hub's id as a label.
func WriteStatuses(w io.Writer, byHub bool, statuses ...wire.Status) {
	info := make([][]string, len(statuses))
	hubs := reflect.ValueOf(statuses)
	for i := range hubs.Type().Elem().NumField() {
		field := hubs.Type().Elem().Field(i)
		jsonName := field.Tag.Get("json")
		name := cmp.Or(field.Tag.Get("metric"), jsonName)
		if name != "none" && name != "label" {
			WriteHeader(w, Prefix+name, field.Tag.Get("help"))
		}
		for hub := range statuses {
			switch value := hubs.Index(hub).Field(i); {
			case name == "none":
			case name == "label":
				info[hub] = append(info[hub], Label(jsonName, value.String()))
			case byHub:
				WriteSample(w, Prefix+name, inBaseUnits(jsonName, numberIn(value)), Label("hub_id", statuses[hub].HubID))
			default:
				WriteSample(w, Prefix+name, inBaseUnits(jsonName, numberIn(value)))
			}
		}
	}
	WriteHeader(w, Prefix+"info", "Which hub this is. Always 1.")
	for _, labels := range info {
		WriteSample(w, Prefix+"info", 1, labels...)
	}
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

// Label spells one label. Any value stays text.
func Label(name, value string) string { return name + `="` + labelEscaper.Replace(value) + `"` }

// WriteHeader begins a counter if name ends in _total, and else a gauge.
func WriteHeader(w io.Writer, name, help string) {
	kind := "gauge"
	if strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	WriteHeaderOf(w, kind, name, help)
}

// WriteHeaderOf begins a figure of any kind, such as a histogram.
func WriteHeaderOf(w io.Writer, kind, name, help string) {
	_, _ = fmt.Fprintf(w, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

// WriteSample writes one value, with labels from [Label].
func WriteSample(w io.Writer, name string, value float64, labels ...string) {
	if len(labels) > 0 {
		name += "{" + strings.Join(labels, ",") + "}"
	}
	_, _ = io.WriteString(w, name+" "+Number(value)+"\n")
}

// Number spells a value.
func Number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
