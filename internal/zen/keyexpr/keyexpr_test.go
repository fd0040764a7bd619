package keyexpr

import (
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	for _, key := range []string{"a", "a/b c/é", "*", "**", "*/**/a/**", "a$*b$*", "@a/**"} {
		if err := Check(key); err != nil {
			t.Errorf("%q: %v", key, err)
		}
	}
	for _, key := range []string{"", "/a", "a/", "a//b", "a?", "a#", "a*", "***", "$", "a$b", "$*", "a$*$*", "a$**", "**/*", "**/**", "\xff"} {
		if Check([]byte(key)) == nil {
			t.Errorf("%q passed", key)
		}
	}
}

func TestComparisons(t *testing.T) {
	for _, c := range []struct {
		a, b                 string
		intersects, includes bool
	}{
		{"a/b", "a/b", true, true},
		{"a/b", "a/bc", false, false},
		{"a/*", "a", false, false},
		{"a/**", "a", true, true},
		{"a/**", "ab", false, false},
		{"a/*", "a/**", true, false},
		{"a/**/b/c", "a/b/x/b/c", true, true},
		{"a/**", "**/b", true, false},
		{"a/**/c", "**/b", false, false},
		{"a$*c", "ab$*bc", true, true},
		{"a$*a", "a", false, false},
		{"a$*", "$*b", true, false},
		{"**", "a/@b", false, false},
		{"*", "@b", false, false},
		{"**/@b/**", "a/@b", true, true},
		{"@$*", "@b", false, false},
	} {
		if Intersects(c.a, c.b) != c.intersects || Intersects([]byte(c.b), c.a) != c.intersects || Includes(c.a, []byte(c.b)) != c.includes {
			t.Errorf("not so: %+v", c)
		}
	}
}

// A matcher that tries every split would not finish these.
func TestManyWildcardsAreNoTrap(t *testing.T) {
	for _, c := range [][2]string{
		{strings.Repeat("**/a/", 200) + "b", strings.Repeat("a/", 1000) + "c"},
		{strings.Repeat("**/a/", 200) + "b", strings.Repeat("a/**/", 200) + "c"},
		{strings.Repeat("$*a", 200) + "b", strings.Repeat("a", 1000)},
		{strings.Repeat("$*a", 200) + "b", strings.Repeat("a$*", 200) + "c"},
	} {
		if Intersects(c[0], c[1]) || Includes(c[0], c[1]) {
			t.Errorf("%.20q matches %.20q", c[0], c[1])
		}
	}
}

func TestNothingAllocates(t *testing.T) {
	allocations := testing.AllocsPerRun(100, func() {
		key := [...]byte{'a', '/', 'b', '$', '*'}
		if Check(key[:]) != nil || Check(key[:2]) == nil || !IsWild(key[:]) || !Intersects("**/$*c", key[:]) || !Includes("a/*", key[:]) {
			t.Error("a wrong answer")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
