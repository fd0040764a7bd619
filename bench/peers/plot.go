// The plot: ingest as horizontal bars, a group for each chunk size.

package main

import (
	"bytes"
	"html/template"
	"math"
	"os"
	"strings"

	"slimhub/bench/internal/rig"
)

var plotTemplate = template.Must(template.New("plot").Parse(
	`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 {{.Height}}" width="900" font-family="sans-serif" font-size="13" role="img">
<title>Ingest in MB/s, by chunk size</title>
<rect width="100%" height="100%" fill="white"/>
{{- range .Rows}}
<g transform="translate(420 {{.Y}})">
{{- if .Colour}}<text x="-8" y="13" text-anchor="end">{{.Label}}</text><rect width="{{.Width}}" height="17" fill="{{.Colour}}"/><text x="{{.Width}}" dx="6" y="13">{{.Value}}</text>
{{- else}}<text y="13" font-weight="bold">{{.Label}}</text>{{end}}</g>
{{- end}}
</svg>
`))

// plotRow is a bar, or with no colour a heading.
type plotRow struct {
	Y, Width             int
	Label, Colour, Value string
}

// plot writes the file even if no ingest was measured, so that an older plot never passes for this run's.
func plot(path string, results *rig.Results) error {
	const rowHeight, gap, barWidthMax = 21, 14, 420
	highest := 0.0
	for _, c := range ingestColumns {
		for name := range results.Samples[c.measure] {
			highest = max(highest, results.Median(c.measure, name))
		}
	}
	var rows []plotRow
	y := gap
	add := func(row plotRow) {
		row.Y, y = y, y+rowHeight
		rows = append(rows, row)
	}
	for _, c := range ingestColumns {
		if results.Samples[c.measure] == nil {
			continue
		}
		add(plotRow{Label: "Ingest of " + c.heading + " chunks, MB/s"})
		for _, p := range peers {
			if speed := results.Median(c.measure, p.name); !math.IsNaN(speed) {
				add(plotRow{Width: int(math.Round(speed / highest * barWidthMax)), Label: strings.ReplaceAll(p.title, "`", ""), Colour: p.colour, Value: rig.Figure(speed)})
			}
		}
		y += gap
	}
	var svg bytes.Buffer
	if err := plotTemplate.Execute(&svg, map[string]any{"Height": y, "Rows": rows}); err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o644)
}
