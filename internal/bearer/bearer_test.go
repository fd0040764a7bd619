package bearer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTokenFilesAsPeopleSaveThem(t *testing.T) {
	for content, problem := range map[string]string{
		"s3cret": "", "s3cret\n": "", "s3cret\r\n": "", "\ufeffs3cret\r\n\r\n": "", "\n  s3cret\t\n": "",
		"": "is empty", " \r\n": "is empty",
		"s3cret\nother\n": "one token", "Bearer s3cret": "one token", "\xff\xfes\x003\x00": "one token",
		strings.Repeat("s3cret", 1000): "too long",
	} {
		path := filepath.Join(t.TempDir(), "token")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		token, err := ReadFile(path)
		if problem == "" && (err != nil || token != "s3cret") {
			t.Errorf("%q gave %q, %v", content, token, err)
		}
		if problem != "" && (err == nil || !strings.Contains(err.Error(), problem) || strings.Contains(err.Error(), "s3cret")) {
			t.Errorf("%.20q gave %v, want %q and no token", content, err, problem)
		}
	}
}
