// Results: raw samples, their medians, targets, and Markdown.

package rig

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Sample is one figure from one round. The report has a table for each workload,
// with a row for each peer and a column for each figure.
type Sample struct {
	Workload, Peer, Figure string
	Value                  float64
}

// Results are the samples of one run, in the order in which they were taken.
type Results []Sample

// Add records a sample, and shows it as progress.
func (r *Results) Add(s Sample) {
	*r = append(*r, s)
	fmt.Fprintf(os.Stderr, "%-14s %-24s %8s  %s\n", s.Workload, s.Peer, Spell(s.Value), s.Figure)
}

// Values returns a figure's value in each round.
func (r Results) Values(workload, peer, figure string) (values []float64) {
	for _, s := range r {
		if s.Workload == workload && s.Peer == peer && s.Figure == figure {
			values = append(values, s.Value)
		}
	}
	return values
}

// Median is NaN for what was not measured.
func (r Results) Median(workload, peer, figure string) float64 {
	return Quantile(r.Values(workload, peer, figure), 0.5)
}

// Highest is NaN for what was not measured. A peak is judged by its worst round.
func (r Results) Highest(workload, peer, figure string) float64 {
	return Quantile(r.Values(workload, peer, figure), 1)
}

// Tables gives the median and the range of every figure.
func (r Results) Tables() (tables string) {
	for _, workload := range r.distinct(func(s Sample) string { return s.Workload }) {
		its := slices.DeleteFunc(slices.Clone(r), func(s Sample) bool { return s.Workload != workload })
		figures := its.distinct(func(s Sample) string { return s.Figure })
		tables += Heading(append([]string{workload}, figures...)...)
		for _, peer := range its.distinct(func(s Sample) string { return s.Peer }) {
			cells := []string{peer}
			for _, figure := range figures {
				cells = append(cells, Spread(r.Values(workload, peer, figure)))
			}
			tables += Row(cells...)
		}
	}
	return tables
}

func (r Results) distinct(field func(Sample) string) (names []string) {
	for _, s := range r {
		if !slices.Contains(names, field(s)) {
			names = append(names, field(s))
		}
	}
	return names
}

// Publish prints the tables and then more, and writes the same to a file in the folder for results.
func (r *Run) Publish(file, more string) {
	report := fmt.Sprintf("%s.\nInterleaved rounds: %d, of %v each. Figures are medians (and ranges). MB is 10⁶ bytes.\n%s%s",
		r.machine, r.Rounds, r.Duration, r.Tables(), more)
	fmt.Print("\n", report)
	Must(os.MkdirAll(r.Out, 0o755))
	Must(os.WriteFile(filepath.Join(r.Out, file), []byte(report), 0o644))
}

func describeMachine() string {
	var name unix.Utsname
	var info unix.Sysinfo_t
	_, _ = unix.Uname(&name), unix.Sysinfo(&info) // these fail only on a bad pointer
	cpuInfo, _ := os.ReadFile("/proc/cpuinfo")    // not every architecture names its model
	_, model, _ := strings.Cut(string(cpuInfo), "model name\t: ")
	model, _, _ = strings.Cut(model, "\n")
	return fmt.Sprintf("%d cores (%s), %.0f GiB of memory, Linux %s, %s, load average %.1f at the start",
		runtime.NumCPU(), strings.TrimSpace(model+" "+runtime.GOARCH), float64(info.Totalram)*float64(info.Unit)/(1<<30),
		unix.ByteSliceToString(name.Release[:]), runtime.Version(), float64(info.Loads[0])/(1<<unix.SI_LOAD_SHIFT))
}

// Quantile interpolates between the two nearest samples. It is NaN if there are none.
func Quantile(samples []float64, q float64) float64 {
	if len(samples) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(samples))
	place, share := math.Modf(q * float64(len(sorted)-1))
	below, above := sorted[int(place)], sorted[min(int(place)+1, len(sorted)-1)]
	return below + share*(above-below)
}

// Spell writes three significant digits or a whole number, and nothing for NaN.
func Spell(value float64) string {
	switch {
	case math.IsNaN(value):
		return ""
	case math.Abs(value) >= 100:
		return strconv.FormatFloat(value, 'f', 0, 64)
	default:
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
}

// Spread is the median, with the range of the values if they differ.
func Spread(values []float64) string {
	text := Spell(Quantile(values, 0.5))
	if low, high := Spell(Quantile(values, 0)), Spell(Quantile(values, 1)); low != high {
		text += " (" + low + "–" + high + ")"
	}
	return text
}

// Heading begins a Markdown table.
func Heading(cells ...string) string {
	return "\n" + Row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

// Row is a line of a Markdown table.
func Row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// Targets is the table of rows from [AtLeast] and [AtMost]. It is empty if they all are.
func Targets(rows ...string) string {
	if strings.Join(rows, "") == "" {
		return ""
	}
	return Heading("Target", "Measured", "Goal", "Verdict") + strings.Join(rows, "")
}

// AtLeast is the row for a figure that must reach its goal.
func AtLeast(what string, value, goal float64, unit string) string {
	return verdict(what, value, unit, "at least "+Spell(goal), value >= goal)
}

// AtMost is the row for a figure that must not pass its goal.
func AtMost(what string, value, goal float64, unit string) string {
	return verdict(what, value, unit, "at most "+Spell(goal), value <= goal)
}

// verdict leaves out a target that was not measured, so that it is never taken for met.
func verdict(what string, value float64, unit, goal string, met bool) string {
	if math.IsNaN(value) {
		return ""
	}
	return Row(what, Spell(value)+unit, goal+unit, map[bool]string{true: "met", false: "**missed**"}[met])
}
