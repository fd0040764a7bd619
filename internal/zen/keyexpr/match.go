// Comparing two keys. Each step consumes input or retries from the latest wildcard, and none recurses.

package keyexpr

import "strings"

// A relation is a value and not a function, because a call through a function would move the caller's key to the heap.
type relation bool

const (
	intersection relation = false
	inclusion    relation = true
)

func (r relation) ofRuns(a, b string) bool {
	if r == inclusion {
		return covers(a, b, inclusion)
	}
	return runsIntersect(a, b)
}

func (r relation) ofParts(a, b string) bool {
	if r == inclusion {
		return partIncludes(a, b)
	}
	return partsIntersect(a, b)
}

func intersects(a, b string) bool {
	switch {
	case !isWild(b):
		return includes(a, b)
	case !isWild(a):
		return includes(b, a)
	}
	return betweenVerbatims(a, b, intersection)
}

func includes(outer, inner string) bool {
	star := strings.IndexByte(outer, '*')
	if star < 0 {
		return outer == inner
	}
	// Most comparisons end here, before the wildcard and the $ or slash in front of it.
	if !strings.HasPrefix(inner, outer[:max(star-1, 0)]) {
		return false
	}
	return betweenVerbatims(outer, inner, inclusion)
}

// betweenVerbatims requires the same verbatim parts of both keys, and compares the runs of parts around them.
func betweenVerbatims(a, b string, r relation) bool {
	for a != "" || b != "" {
		runA, verbatimA, restA := cutVerbatim(a)
		runB, verbatimB, restB := cutVerbatim(b)
		if verbatimA != verbatimB || !r.ofRuns(runA, runB) {
			return false
		}
		a, b = restA, restB
	}
	return true
}

func cutVerbatim(key string) (before, verbatim, after string) {
	if !has(key, '@') {
		return key, "", ""
	}
	if key[0] != '@' {
		i := strings.Index(key, "/@")
		if i < 0 {
			return key, "", ""
		}
		before, key = key[:i], key[i+1:]
	}
	verbatim, after = first(key)
	return before, verbatim, after
}

func runsIntersect(a, b string) bool {
	switch {
	case !strings.Contains(b, "**"):
		return covers(a, b, intersection)
	case !strings.Contains(a, "**"):
		return covers(b, a, intersection)
	}
	// Each side's ** can stand for the other's middle, so only the ends must agree.
	for restA, restB := a, b; restA != "" && restB != ""; {
		var x, y string
		x, restA = first(restA)
		y, restB = first(restB)
		if x == "**" || y == "**" {
			break
		}
		if !partsIntersect(x, y) {
			return false
		}
	}
	for a != "" && b != "" {
		var x, y string
		a, x = last(a)
		b, y = last(b)
		if x == "**" || y == "**" {
			break
		}
		if !partsIntersect(x, y) {
			return false
		}
	}
	return true
}

// covers matches key part by part, letting each ** of pattern stand for as few parts as it can.
func covers(pattern, key string, r relation) bool {
	var retryPattern, retryKey string
	for key != "" {
		want, patternRest := first(pattern)
		part, keyRest := first(key)
		switch {
		case want == "**" && patternRest == "":
			return true
		case want == "**":
			pattern, retryPattern, retryKey = patternRest, patternRest, key
		case want != "" && r.ofParts(want, part):
			pattern, key = patternRest, keyRest
		case retryPattern == "":
			return false
		default:
			_, retryKey = first(retryKey)
			pattern, key = retryPattern, retryKey
		}
	}
	return pattern == "" || pattern == "**"
}

func partIncludes(outer, inner string) bool {
	if inner == "**" {
		return false
	}
	if outer == "*" || outer == inner {
		return true
	}
	prefix, outer, wild := strings.Cut(outer, "$*")
	if !wild || !strings.HasPrefix(inner, prefix) {
		return false
	}
	inner = inner[len(prefix):]
	for {
		piece, rest, more := strings.Cut(outer, "$*")
		if !more {
			return strings.HasSuffix(inner, piece)
		}
		_, after, found := strings.Cut(inner, piece)
		if !found {
			return false
		}
		outer, inner = rest, after
	}
}

func partsIntersect(a, b string) bool {
	if !has(a, '$') || !has(b, '$') {
		return partIncludes(a, b) || partIncludes(b, a)
	}
	// As with **, only the ends must agree.
	startA, startB := a[:strings.IndexByte(a, '$')], b[:strings.IndexByte(b, '$')]
	endA, endB := a[strings.LastIndexByte(a, '*')+1:], b[strings.LastIndexByte(b, '*')+1:]
	return (strings.HasPrefix(startA, startB) || strings.HasPrefix(startB, startA)) &&
		(strings.HasSuffix(endA, endB) || strings.HasSuffix(endB, endA))
}
