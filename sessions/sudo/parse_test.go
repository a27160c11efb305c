package sudo

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

var spellings = map[string]string{
	"sudo apt install jq":      "jq",
	"apt-get install -y jq sl": "jq sl",
	"sudo -E apt-get -qq -y install --no-install-recommends jq":                   "jq",
	"sudo DEBIAN_FRONTEND=noninteractive /usr/bin/apt-get install jq -y":          "jq",
	"sudo -n -u root env A=b apt -o Dpkg::Options::=--force-confold install jq":   "jq",
	"sudo -- sh -c 'apt-get update&& apt-get install -y jq; apt install \\\n sl'": "jq sl",
	"sudo apt update":          "",
	"sudo apt install ./x.deb": "./x.deb", // the name is refused later

	"sudo":                                        "no",
	"sudo -v":                                     "no",
	"sudo -u postgres apt install jq":             "no",
	"sudo apt remove jq":                          "no",
	"sudo apt upgrade":                            "no",
	"apt-get install --download-only jq":          "no",
	"sudo apt -o Dir::Etc=/tmp install jq":        "no",
	"sudo sh -c 'apt install jq && make install'": "no",
	"sudo sh -c ''":                               "no",
	"sudo dpkg -i x.deb":                          "no",
}

func TestSpellings(t *testing.T) {
	for line, want := range spellings {
		command, err := shellquote.Split(line)
		names, onlyApt := packagesOf(command)
		got := strings.Join(names, " ")
		if !onlyApt {
			got = "no"
		}
		if err != nil || got != want {
			t.Errorf("%s: got %q, want %q (%v)", line, got, want, err)
		}
	}
}

func TestWhatNeedsDebiansLists(t *testing.T) {
	for line, want := range map[string]bool{
		"apt search jq": true, "sudo apt-cache policy jq": true, "apt -q list --upgradable": true, "apt-get download jq": true,
		"apt list --installed": false, "apt-get --version": false, "apt install info": false, "sudo apt update": false,
		"apt-cache -o Dir::State=/tmp/apt search jq": false, "docker search jq": false, "sudo": false,
	} {
		if got := readsLists(strings.Fields(line)); got != want {
			t.Errorf("%s: got %t", line, got)
		}
	}
}

func FuzzCommand(f *testing.F) {
	for line := range spellings {
		words, _ := shellquote.Split(line)
		f.Add(strconv.Itoa(len(words)) + "\x00" + strings.Join(words, "\x00") + "\x00")
	}
	f.Add("-1\x00")
	f.Fuzz(func(t *testing.T, sent string) {
		command, err := readCommand(strings.NewReader(sent))
		if len(command) > maxWords || err == nil && len(command) == 0 {
			t.Fatalf("read %d words", len(command))
		}
		names, onlyApt := packagesOf(command)
		if !onlyApt && names != nil || slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "-") }) {
			t.Fatalf("%q installs %q", command, names)
		}
	})
}
