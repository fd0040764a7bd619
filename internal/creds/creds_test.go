package creds_test

import (
	"bytes"
	"crypto/ecdh"
	"encoding/hex"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"slimhub/internal/creds"
	"slimhub/internal/testing/testfleet"
)

const router = "tls/router.example:7447"

func read(t *testing.T, path string, role creds.Role) *creds.File {
	t.Helper()
	f, err := creds.Read(path, role)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func save(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEachRoleHasOnlyTheKeysThatItNeeds(t *testing.T) {
	fleet := testfleet.New(t, router)
	edge := read(t, fleet.Issue("edge-1", creds.Edge, 3), creds.Edge)
	consumer := read(t, fleet.Issue("office", creds.Consumer, 1), creds.Consumer)
	if want := (creds.Member{Name: "edge-1", Generation: 3, Role: creds.Edge}); edge.Member != want || edge.Routers[0] != router {
		t.Errorf("read %+v and %q", edge.Member, edge.Routers)
	}
	if edge.PrivateKey != nil || edge.FleetSecret != nil || edge.SecretOf("edge-2", 1) != nil {
		t.Error("an edge can open chunks, or forge for another")
	}
	private, err := ecdh.X25519().NewPrivateKey(consumer.PrivateKey)
	if err != nil || !bytes.Equal(private.PublicKey().Bytes(), edge.PublicKey) {
		t.Errorf("the consumer's key is not the one that the edge seals to: %v", err)
	}
	if len(edge.OwnSecret) != 32 || !bytes.Equal(consumer.SecretOf("edge-1", 3), edge.OwnSecret) {
		t.Error("the consumer does not derive the edge's secret")
	}
	if bytes.Equal(consumer.SecretOf("edge-1", 2), edge.OwnSecret) || bytes.Equal(consumer.SecretOf("edge-2", 3), edge.OwnSecret) {
		t.Error("two generations or two names share a secret")
	}
	for _, role := range []creds.Role{creds.Monitor, creds.Router} {
		if f := read(t, fleet.Issue(string(role), role, 1), role); !reflect.DeepEqual(f.Sealing, creds.Sealing{}) {
			t.Errorf("a %s has sealing keys", role)
		}
	}
}

// Files that have been issued hold the result, so the derivation can never change. The value is from openssl.
func TestTheDerivationOfSecretsIsFixed(t *testing.T) {
	got := hex.EncodeToString(creds.Sealing{FleetSecret: []byte("secret")}.SecretOf("edge-1", 2))
	if want := "fb4082aa9bab4eae4b5490859cd9699835666fde7820f68407e1ba796b36d820"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAFileIsReadAsPeopleSaveIt(t *testing.T) {
	path := testfleet.New(t, router).Issue("edge-1", creds.Edge, 1)
	text, want := textOf(t, path), read(t, path, creds.Edge)
	_, bare, _ := strings.Cut(text, "\n")
	for name, saved := range map[string]string{
		"CRLF":              strings.ReplaceAll(text, "\n", "\r\n"),
		"byte order mark":   "\ufeff" + bare,
		"blank lines":       strings.ReplaceAll(text, "\n", "\n\n"),
		"indented":          strings.ReplaceAll(text, "\n", " \n\t  "),
		"comments":          strings.ReplaceAll(text, "\n", "\n# note: for the roof\n"),
		"a mail around it":  "Here is the file:\n" + text + "Regards\n",
		"no last line feed": strings.TrimSpace(text),
	} {
		got, err := creds.Read(save(t, path, saved), creds.Edge)
		if err != nil || got.Member != want.Member || !reflect.DeepEqual(got.Fleet, want.Fleet) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAWrongFileIsNamed(t *testing.T) {
	fleet := testfleet.New(t, router)
	edge, other := textOf(t, fleet.Issue("edge-1", creds.Edge, 1)), textOf(t, fleet.Issue("edge-2", creds.Edge, 1))
	const lastBlock = "-----BEGIN " + creds.FleetBlock
	path := filepath.Join(t.TempDir(), "node.creds")
	for _, c := range []struct{ text, want string }{
		{"", "0 CERTIFICATE, 0 PRIVATE KEY and 0 SLIMHUB FLEET"},
		{edge[:len(edge)-40], "1 PRIVATE KEY and 0 SLIMHUB FLEET"},
		{edge + other, "4 CERTIFICATE"},
		{edge[:strings.Index(edge, lastBlock)] + other[strings.Index(other, lastBlock):], "checksum"},
		{strings.Join(strings.Split(edge, ""), "\x00"), "UTF-8"},
		{textOf(t, fleet.Issue("office", creds.Consumer, 1)), "is for the role consumer, and this needs the role edge or monitor"},
	} {
		_, err := creds.Read(save(t, path, c.text), creds.Edge, creds.Monitor)
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want the path and %q", err, c.want)
		}
	}
	if _, err := creds.Read(path+".gone", creds.Edge); err == nil || !strings.Contains(err.Error(), path+".gone") {
		t.Errorf("a missing file: %v", err)
	}
}

func TestNoWrongLetterChangesWhatIsRead(t *testing.T) {
	path := testfleet.New(t, router).Issue("edge-1", creds.Edge, 1)
	text, want := textOf(t, path), read(t, path, creds.Edge)
	for at := 0; at < len(text); at += 3 {
		got, err := creds.Read(save(t, path, text[:at]+string(text[at]^1)+text[at+1:]), creds.Edge)
		if err == nil && (!reflect.DeepEqual(got.Fleet, want.Fleet) || !got.Root.Equal(want.Root) || !got.Certificate.Leaf.Equal(want.Certificate.Leaf)) {
			t.Fatalf("a wrong letter at %d went unseen", at)
		}
	}
}
