//go:build linux

package image

import (
	"os"
	"strings"
	"testing"
)

func TestMmdebstrapIsGivenDebiansKeys(t *testing.T) {
	if _, err := os.Stat(ArchiveKeyring); err != nil {
		t.Skip(err)
	}
	// It fails on purpose, so that what it saw is in the error.
	host := scripts(t, map[string]string{"mmdebstrap": `keys=${2#--keyring=}
cmp "$keys"/*.gpg ` + ArchiveKeyring + ` && stat -c "has the keys, with mode %a" "$keys" >&2; exit 1`})
	t.Setenv("PATH", host+":"+os.Getenv("PATH"))
	err := buildToolbox(t.Context(), "amd64", t.TempDir(), quiet)
	if err == nil || !strings.Contains(err.Error(), "has the keys, with mode 755") {
		t.Errorf("got %v", err)
	}
}

func TestATrialOfTheNamespacesSaysWhatMmdebstrapSaid(t *testing.T) {
	t.Setenv("PATH", scripts(t, map[string]string{"mmdebstrap": `echo "E: setgid failed: Operation not permitted" >&2; exit 1`}))
	if err := TryNamespaces(t.Context()); err == nil || !strings.Contains(err.Error(), "setgid failed") {
		t.Errorf("got %v", err)
	}
}
