// This file finds the known name that a mistyped one was meant to be.

package settings

import (
	"maps"
	"slices"
)

// Suggest returns "; did you mean NAME?" for the nearest known name, or "" if none is near.
func Suggest(typed string, known []string) string {
	hint, distanceMin := "", 3
	for _, name := range known {
		if len(typed) > len(name)+2 {
			continue
		}
		if distance := editDistance(typed, name); distance < distanceMin {
			hint, distanceMin = didYouMean(name), distance
		}
	}
	return hint
}

func didYouMean(name string) string { return "; did you mean " + name + "?" }

// editDistance is Levenshtein's, one row at a time.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
