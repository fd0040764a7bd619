// The plot: ingest as horizontal bars, a group for each chunk size.

package main

import (
	"fmt"
	"math"
	"os"

	"slimhub/bench/internal/rig"
)

const (
	plotSVG = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 %d" width="900" font-family="sans-serif" font-size="13" role="img">
<title>Ingest in MB/s, by chunk size</title>
<rect width="100%%" height="100%%" fill="white"/>
%s</svg>
`
	headingSVG = `<text x="420" y="%d" dy="13" font-weight="bold">Ingest of %d KiB chunks, MB/s</text>` + "\n"
	barSVG     = `<g transform="translate(420 %d)"><text x="-8" y="13" text-anchor="end">%s</text>` +
		`<rect width="%[3]d" height="17" fill="%s"/><text x="%[3]d" dx="6" y="13">%[5]s</text></g>` + "\n"
)

// plot writes the file even if no ingest was measured, so that an older plot never passes for this run's.
func plot(path string, results rig.Results) {
	const rowHeight, gap, barWidthMax = 21, 14, 420
	ingests, highest := fixedWorkloads[:3], 0.0
	for _, w := range ingests {
		for _, p := range peers {
			if median := results.Median(w.name, p.name, speed); median > highest {
				highest = median
			}
		}
	}
	body, y := "", gap
	for _, w := range ingests {
		body += fmt.Sprintf(headingSVG, y, w.chunkBytes>>10)
		for _, p := range peers {
			if median := results.Median(w.name, p.name, speed); !math.IsNaN(median) {
				y += rowHeight
				body += fmt.Sprintf(barSVG, y, p.title, int(math.Round(median/highest*barWidthMax)), p.colour, rig.Spell(median))
			}
		}
		y += rowHeight + gap
	}
	rig.Must(os.WriteFile(path, fmt.Appendf(nil, plotSVG, y, body), 0o644))
}
