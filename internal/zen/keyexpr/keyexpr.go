// Package keyexpr checks and compares Zenoh's key expressions. It imports nothing of slimhub,
// has no state, and never allocates. A comparison takes time at most in proportion to the
// product of the two lengths.
//
// A key is parts joined by slashes. The part * stands for any one part, ** for any number of
// parts, and $* for any text within a part. A part that starts with @ is verbatim: no wildcard
// matches it. Comparing keys that fail [Check] is safe, and the answer means nothing.
package keyexpr

import (
	"errors"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// Text is a key, in either of the forms that callers hold.
type Text interface{ ~string | ~[]byte }

// view reads a key without copying it: a slice's header starts as a string's does.
func view[K Text](key K) string { return *(*string)(unsafe.Pointer(&key)) }

var (
	errEncoding  = errors.New("a key must be UTF-8")
	errEmptyPart = errors.New("a key must not be empty, start or end with a slash, or hold two together")
	errReserved  = errors.New("a key must not hold # or ?")
	errWildcard  = errors.New("a key may hold * and ** only as whole parts, and $ only as $*")
	errCanonical = errors.New("a key must be canonical: write */** for **/*, ** for **/**, $* for $*$*, and * for a lone $*")
)

// Check reports why key is not a key expression in canonical form.
func Check[K Text](key K) error { return check(view(key)) }

// IsWild reports whether key holds a wildcard.
func IsWild[K Text](key K) bool { return isWild(view(key)) }

// Intersects reports whether some key matches both a and b. Routing asks this.
func Intersects[A, B Text](a A, b B) bool { return intersects(view(a), view(b)) }

// Includes reports whether outer matches every key that inner does. Access rules ask this.
func Includes[A, B Text](outer A, inner B) bool { return includes(view(outer), view(inner)) }

// PartEnd returns where the part of key that holds the byte at from ends.
func PartEnd[K Text](key K, from int) int {
	part, _ := first(view(key)[from:])
	return from + len(part)
}

func isWild(key string) bool { return strings.IndexByte(key, '*') >= 0 }

func has(key string, c byte) bool { return strings.IndexByte(key, c) >= 0 }

func check(key string) error {
	switch {
	case !utf8.ValidString(key):
		return errEncoding
	case key == "" || key[0] == '/' || key[len(key)-1] == '/' || strings.Contains(key, "//"):
		return errEmptyPart
	case has(key, '#') || has(key, '?'):
		return errReserved
	case !has(key, '*') && !has(key, '$'):
		return nil
	}
	for previous := ""; key != ""; {
		part, rest := first(key)
		stars := part == "*" || part == "**"
		inner := strings.Count(part, "$*")
		switch {
		case stars && previous == "**", part == "$*", strings.Contains(part, "$*$*"):
			return errCanonical
		case !stars && (strings.Count(part, "*") != inner || strings.Count(part, "$") != inner):
			return errWildcard
		}
		previous, key = part, rest
	}
	return nil
}

func first(key string) (part, rest string) {
	i := strings.IndexByte(key, '/')
	if i < 0 {
		return key, ""
	}
	return key[:i], key[i+1:]
}

func last(key string) (rest, part string) {
	i := strings.LastIndexByte(key, '/')
	return key[:max(i, 0)], key[i+1:]
}
