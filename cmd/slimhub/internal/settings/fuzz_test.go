// This file fuzzes the reading of settings.

package settings

import (
	"strings"
	"testing"
)

// FuzzSettings holds that any file and variable give either mistakes, one a
// line, or settings that survive being printed and read again.
func FuzzSettings(f *testing.F) {
	f.Add(defaults().TOML(), "TTL=1w2d")
	f.Add("[storage]\ndb_path='x'\ndisk_capacity_gb=1.5\nhigh_watermark_pct=93", "LISTEN=tcp/[::1]:1,udp/a:2#k=v")
	f.Add("general = {hub_id='a', log_level='Trace'}", "MIN_FREE=0.5 Gi")
	f.Add("[[zenoh]]\n\"a\\nb\" = 1979-05-27", "HTTP=:0")
	read := func(text string, environ ...string) (*Settings, Mistakes) {
		l := newLoader(append(environ, "HOME=/home/op"))
		l.readTOML("/etc/hub.toml", text)
		l.readVariables()
		return l.finish()
	}
	f.Fuzz(func(t *testing.T, text, variable string) {
		s, mistakes := read(text, variablePrefix+variable)
		for _, m := range mistakes {
			if m.Source == "" || m.Problem == "" || strings.Contains(m.String(), "\n") {
				t.Errorf("unreadable mistake %q", m)
			}
		}
		printed := s.TOML()
		if mistakes != nil || tooNested(printed) {
			return
		}
		again, mistakes := read(printed)
		if mistakes != nil {
			t.Fatalf("%s\ndoes not load: %v", printed, mistakes)
		}
		wantEqual(t, printed, values(again), values(s))
	})
}
