package registry

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func settingsWithPassword(password string) string {
	return "<settings><mirrors>" + mirror("corp", "*") + "</mirrors>\n<servers><server><id>corp</id><username>me</username><password>" + password + "</password></server></servers></settings>"
}

func TestALoginsUnsetVariableIsNamed(t *testing.T) {
	u := newUser(t, ".m2/settings.xml", settingsWithPassword("${env.TOKEN}"),
		".npmrc", "registry=https://corp.test/npm/\n//corp.test/:_authToken=${TOKEN}\n//unused.test/:_authToken=${OTHER}")
	for _, kind := range []Kind{NPM, Maven} {
		setup := must(u.discover(kind))
		if len(setup.Notes) != 1 || !strings.Contains(setup.Notes[0], "from TOKEN, which is not set") || setup.Registries[0].Login() != (Login{}) {
			t.Errorf("%s: %q", kind, setup.Notes)
		}
		if setup = must(u.discover(kind, "TOKEN=password1")); setup.Notes != nil || setup.Registries[0].Login().Secret != "password1" {
			t.Errorf("%s with the variable: %q", kind, setup.Notes)
		}
	}
	u.write(".npmrc", "//public.test/:_authToken=$ecret1")
	if notes := fmt.Sprint(must(u.discover(NPM)).Notes); !strings.Contains(notes, "from a variable") {
		t.Error(notes)
	}
}

func TestAMistakeHasALineAndAReasonButNoQuote(t *testing.T) {
	for _, c := range []struct {
		kind                Kind
		file, content, want string
	}{
		{Maven, ".m2/settings.xml", settingsWithPassword("a&SECRET"), "at line 2 (write & as &amp;)"},
		{Maven, ".m2/settings.xml", settingsWithPassword("a<SECRET>"), "at line 2 (an element is not closed)"},
		{Maven, ".m2/settings.xml", "<\x00s\x00", "save it as UTF-8"},
		{Gem, ".bundle/config", "---\nBUNDLE_A: b\nBUNDLE_B: @SECRET\n", "line 3 (it is not YAML"},
		{Gem, ".bundle/config", "---\nBUNDLE_A: [SECRET]\n", "line 2 (a key is repeated, or has the wrong kind"},
		{NPM, ".bunfig.toml", "\ntoken = SECRET", "at line 2"},
	} {
		if got := describe(newUser(t, c.file, c.content).discover(c.kind)); !strings.Contains(got, c.want) || strings.Contains(got, "SECRET") {
			t.Errorf("%q: %s", c.content, got)
		}
	}
}

func TestMavenSettingsSavedAsUTF16AreRead(t *testing.T) {
	for _, declaration := range []string{"", `<?xml version="1.0" encoding="UTF-16"?>`} {
		saved := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(declaration + settingsWithPassword("password1")))
		if setup, err := newUser(t, ".m2/settings.xml", saved).discover(Maven); err != nil || setup.Registries[0].Login().Secret != "password1" {
			t.Errorf("%q: %v", declaration, err)
		}
	}
}
