// This file lays out the tables of status, pending and losses, and spells their ages and times.

package main

import (
	"fmt"
	"strings"
	"time"
)

const columnGap = "  "

// formatTable aligns rows under the first, which is the header. In a row with fewer cells, the last
// is free text that runs across the columns. If columnsMax is not 0, no line is wider than that: a first
// cell that does not fit gets a line of its own, and free text is wrapped.
func formatTable(rows [][]string, columnsMax int) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		if len(row) < len(widths) {
			row = row[:len(row)-1]
		}
		for i, cell := range row {
			widths[i] = max(widths[i], len(cell))
		}
	}
	if columnsMax > 0 {
		room := columnsMax
		for _, width := range widths[1:] {
			room -= len(columnGap) + width
		}
		widths[0] = max(min(widths[0], room), len(rows[0][0]))
	}
	var text strings.Builder
	for _, row := range rows {
		line := ""
		for i, cell := range row[:len(row)-1] {
			if len(cell) > widths[i] {
				text.WriteString(wrap(cell, columnsMax))
				cell = ""
			}
			line += fmt.Sprintf("%-*s%s", widths[i], cell, columnGap)
		}
		text.WriteString(wrap(line+row[len(row)-1], columnsMax))
	}
	return text.String()
}

// wrap ends line, and breaks it at spaces to fit columnsMax, unless that is 0.
func wrap(line string, columnsMax int) string {
	const indent = "    "
	var text strings.Builder
	for columnsMax > 0 && len(line) > columnsMax {
		end := strings.LastIndexByte(line[:columnsMax+1], ' ')
		if end <= len(indent) {
			end = columnsMax
		}
		text.WriteString(strings.TrimRight(line[:end], " ") + "\n")
		line = indent + strings.TrimLeft(line[end:], " ")
	}
	return text.String() + line + "\n"
}

// age gives the two largest units.
func age(seconds float64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch s := int64(seconds); {
	case s >= day:
		return fmt.Sprintf("%dd%dh", s/day, s%day/hour)
	case s >= hour:
		return fmt.Sprintf("%dh%dm", s/hour, s%hour/minute)
	case s >= minute:
		return fmt.Sprintf("%dm%ds", s/minute, s%minute)
	default:
		return fmt.Sprintf("%ds", s)
	}
}

// arrivalTime is one word, so that a table's lines can be split at spaces.
func arrivalTime(unixNs int64) string { return time.Unix(0, unixNs).UTC().Format(time.RFC3339) }
