package gitconfig

import (
	"bytes"
	"os/exec"
	"testing"
)

// readBack returns each setting as git reads it: its key, a line feed, its value and a NUL.
func readBack(t *testing.T, config []byte) string {
	git := exec.Command("git", "config", "--file", "-", "--list", "--null")
	git.Stdin = bytes.NewReader(config)
	out, err := git.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s\n%s", err, out, config)
	}
	return string(out)
}

func TestGitReadsBackWhatWasWritten(t *testing.T) {
	config := []byte("[core]\nbare = false # no line feed at the end")
	want := "core.bare\nfalse\x00"
	add := func(key, value string) {
		config = Append(config, key, value)
		want += key + "\n" + value + "\x00"
	}
	for _, text := range []string{"", " a ", `"`, `a\`, `\n`, "a # b ; c", "a\tb\b", "a\r", `"] [core] x = "`, "a.b", "é\xff"} {
		add("user.name", text)
		add("remote."+text+".url", text)
	}
	add("user.name", "a\r\n[core]\n\tpager = b")
	if got := readBack(t, config); got != want {
		t.Errorf("\n got: %q\nwant: %q", got, want)
	}
}

func TestWhatGitCannotHoldIsLeftOut(t *testing.T) {
	for key, value := range map[string]string{
		"remote.a\nb.url": "x", "remote.a\x00b.url": "x", "user.name": "a\x00b", "name": "x", "a]b.c": "x", "a.b = c": "x", "a.b\n": "x", "a.": "x",
	} {
		if config := Append(nil, key, value); config != nil {
			t.Errorf("%q = %q became %q", key, value, config)
		}
	}
}
