package share

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestVisitorsAsPeopleGiveThem(t *testing.T) {
	dir := t.TempDir()
	pair, err := HostKey(filepath.Join(dir, "private"))
	if err != nil {
		t.Fatal(err)
	}
	key := pair.AuthorizedKey() + " ada@laptop"
	file := func(name, content string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(key + "\r\n")
	for _, argument := range []string{
		"ada=" + key, " ada=" + key + "\n", file("ada.pub", key), "ada=" + file("windows", "\ufeff# mine\r\n\r\n"+key+"\r\n"), "ada=" + file("wide", wide),
	} {
		visitors, err := ParseVisitors([]string{argument})
		if len(visitors) != 1 || visitors[string(pair.PublicKey().Marshal())] != "ada" {
			t.Errorf("%q gave %q, %v", argument, visitors, err)
		}
	}
	for want, arguments := range map[string][]string{
		"NAME=KEY":         {"ada"},
		"not a public key": {"ada=" + filepath.Join(dir, "missing")},
		"is a private key": {"ada=" + filepath.Join(dir, "private")},
		"holds no key":     {"ada=" + file("empty", "\n")},
		"junk:2 is not":    {"ada=" + file("junk", key+"\nssh-ed25519 nonsense")},
		"has options":      {"ada=" + file("options", `from="10.*" `+key)},
		"the same key":     {"ada=" + key, "bob=" + key},
	} {
		if _, err := ParseVisitors(arguments); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", arguments, err, want)
		}
	}
}
