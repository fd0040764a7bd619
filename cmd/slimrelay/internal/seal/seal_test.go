package seal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAKeyFileAsPeopleSaveIt(t *testing.T) {
	digits := strings.Repeat("0123456789abcdef", 4)
	read := func(text string) (*Key, error) {
		path := filepath.Join(t.TempDir(), "key")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadKey(path)
	}
	clean, err := read(digits + "\n")
	if err != nil {
		t.Fatal(err)
	}
	id, payload := clean.Seal(nil, []byte("text"))
	for _, text := range []string{digits, "\ufeff" + digits + "\r\n", "\n\t" + strings.ToUpper(digits) + "\u00a0\n\n", digits[:32] + "\n" + digits[32:]} {
		key, err := read(text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if opened, ok := key.Open(nil, id, payload); !ok || string(opened.Plaintext) != "text" || opened.ByFilerelay {
			t.Errorf("%q is another key", text)
		}
	}
	for _, text := range []string{"", digits[1:], digits + "00", `"` + digits + `"`} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), "64 hex digits") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
