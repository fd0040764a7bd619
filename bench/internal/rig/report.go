// Results: raw samples, their medians, targets, and Markdown.

package rig

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Results are the samples of one run: for each measure and subject, one from each round.
type Results struct {
	Command     []string                        `json:"command"`
	Began       time.Time                       `json:"began"`
	Machine     string                          `json:"machine"`
	LoadAverage float64                         `json:"load_average"` // over the minute before the run
	Samples     map[string]map[string][]float64 `json:"samples"`
}

// NewResults notes the command and the machine.
func NewResults() *Results {
	var name unix.Utsname
	var info unix.Sysinfo_t
	_, _ = unix.Uname(&name), unix.Sysinfo(&info) // these fail only on a bad pointer
	cpuInfo, _ := os.ReadFile("/proc/cpuinfo")    // not every architecture names its model
	_, model, _ := strings.Cut(string(cpuInfo), "model name\t: ")
	model, _, _ = strings.Cut(model, "\n")
	machine := fmt.Sprintf("%d cores (%s), %.0f GiB of memory, Linux %s, %s",
		runtime.NumCPU(), strings.TrimSpace(model+" "+runtime.GOARCH), float64(info.Totalram)*float64(info.Unit)/(1<<30),
		unix.ByteSliceToString(name.Release[:]), runtime.Version())
	return &Results{os.Args, time.Now().UTC(), machine, float64(info.Loads[0]) / (1 << unix.SI_LOAD_SHIFT), map[string]map[string][]float64{}}
}

// Add records a sample, and shows it as progress.
func (r *Results) Add(measure, subject string, value float64) {
	if r.Samples[measure] == nil {
		r.Samples[measure] = map[string][]float64{}
	}
	r.Samples[measure][subject] = append(r.Samples[measure][subject], value)
	fmt.Fprintf(os.Stderr, "%4.0fs  %-26s %-26s %s\n", time.Since(r.Began).Seconds(), measure, subject, Figure(value))
}

// Median is NaN for what was not measured.
func (r *Results) Median(measure, subject string) float64 {
	return Quantile(r.Samples[measure][subject], 0.5)
}

// Cell is the median, with the range of the rounds if they differ.
func (r *Results) Cell(measure, subject string) string {
	samples := r.Samples[measure][subject]
	cell := Figure(Quantile(samples, 0.5))
	if low, high := Figure(Quantile(samples, 0)), Figure(Quantile(samples, 1)); low != high {
		cell += " (" + low + "–" + high + ")"
	}
	return cell
}

// Publish prints the report, and writes it and the samples to dir as name.md and name.json.
func (r *Results) Publish(dir, name, report string) error {
	fmt.Print("\n", report)
	raw, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path+".json", append(raw, '\n'), 0o644); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "\nResults are in %s.*\n", path)
	return os.WriteFile(path+".md", []byte(report), 0o644)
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

// Figure writes three significant digits or a whole number, and nothing for NaN.
func Figure(value float64) string {
	switch {
	case math.IsNaN(value):
		return ""
	case math.Abs(value) >= 100:
		return strconv.FormatFloat(value, 'f', 0, 64)
	default:
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
}

// Table is a Markdown table whose first row is its heading.
func Table(rows [][]string) string {
	var table strings.Builder
	for i, row := range rows {
		table.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			table.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return table.String()
}

// Targets are the rows of a table of goals. One that was not measured is left out, never met.
type Targets [][]string

// AtLeast adds a figure that must reach its goal, or with a goal of NaN is only shown.
func (t *Targets) AtLeast(what string, value, goal float64, unit string) {
	t.add(what, value, goal, "at least ", unit, value >= goal)
}

// AtMost adds a figure that must not pass its goal.
func (t *Targets) AtMost(what string, value, goal float64, unit string) {
	t.add(what, value, goal, "at most ", unit, value <= goal)
}

func (t *Targets) add(what string, value, goal float64, bound, unit string, met bool) {
	row := []string{what, Figure(value) + unit, bound + Figure(goal) + unit, "**missed**"}
	switch {
	case math.IsNaN(value):
		return
	case math.IsNaN(goal):
		row[2], row[3] = "none", ""
	case met:
		row[3] = "met"
	}
	*t = append(*t, row)
}

// String is empty if nothing that has a target was measured.
func (t Targets) String() string {
	if len(t) == 0 {
		return ""
	}
	return "\n" + Table(append([][]string{{"Target", "Measured", "Goal", "Verdict"}}, t...))
}
