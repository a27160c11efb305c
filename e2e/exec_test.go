//go:build linux

package e2e

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func TestLongExecPublishAndCopy(t *testing.T) {
	inLongRun(t)
	p := newUser(t)
	p.write("page.txt", "served")
	p.write("tools/hook", "#!/bin/sh\n")
	p.onHost("git init -q; git config core.hooksPath tools")
	id := p.must("run", "-d", "--", "python3", "-m", "http.server", "8123")
	other := p.must("run", "-d", "-w", "other", "--", "sleep", "infinity")
	inCage := func(script string) string { return p.must("exec", id, "--", "bash", "-ec", script) }

	t.Run("exec", func(t *testing.T) {
		p := p.in(t)
		p.equal(p.feed(strings.NewReader("typed"), "exec", id, "--", "sh", "-c", "cat; pgrep -c python3; echo careful >&2; exit 3"), result{"typed1\n", "careful\n", 3})
		p.equal(p.try("exec", id, "--", "absent").code, 127)
		p.contains(p.must("exec", id, "-t", "--", "tty"), "/dev/pts/")
		waiting := p.command("exec", id, "--", "bash", "-c", "trap 'exit 7' INT; echo ready; sleep 1000")
		output, err := waiting.StdoutPipe()
		p.check(err)
		p.check(waiting.Start())
		_, err = bufio.NewReader(output).ReadString('\n')
		p.check(err)
		p.eventually("it sleeps", func() bool { return p.try("exec", id, "--", "pgrep", "sleep").code == 0 })
		p.check(waiting.Process.Signal(os.Interrupt))
		_ = waiting.Wait()
		p.equal(waiting.ProcessState.ExitCode(), 7)
	})
	t.Run("publish", func(t *testing.T) {
		p := p.in(t)
		p.eventually("the server listens", func() bool { return p.try("exec", id, "--", "curl", "-s", "localhost:8123").code == 0 })
		get := func(address string) string {
			response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + address + "/page.txt")
			if err != nil {
				return "nothing"
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return string(body)
		}
		address := p.must("publish", id, "8123")
		p.equal(get(address), "served")
		p.equal(get(p.must("publish", other, "8123")), "nothing")
		p.must("publish", "--stop", id, "8123")
		p.equal(get(address), "nothing")
	})
	t.Run("a folder goes in and comes back", func(t *testing.T) {
		p := p.in(t)
		p.onHost(`mkdir -p ../sent/empty; cd ../sent; head -c 20000000 /dev/urandom >big; echo 'echo ran' >'ü x'; chmod +x ü*; ln -s big link`)
		p.must("cp", "../sent", id+":/tmp")
		p.equal(inCage("/tmp/sent/ü*; stat -c %u /tmp/sent/big"), "ran\n1001")
		p.contains(p.try("cp", "../sent", id+":/tmp").stderr, "--force")
		p.must("cp", id+":/tmp/sent", "../back")
		p.onHost("diff -r --no-dereference ../sent ../back; test -x ../back/ü*")
		p.contains(p.must("log", "--kind", "operator"), "copy-in", "copy-out", "3 copied")
	})
	t.Run("a copy can do only what its cage can", func(t *testing.T) {
		p := p.in(t)
		inCage("ln -s /data /tmp/disk; touch /tmp/closed; chmod 0 /tmp/closed")
		for _, source := range []string{other + ":/tmp/sent", id + ":/data", id + ":/tmp/disk/workspaces", id + ":/tmp/closed"} {
			p.contains(p.try("cp", source, "../taken").stderr, "in the cage: ")
		}
		p.contains(p.try("cp", "../sent/big", id+":/usr/bin").stderr, "Read-only file system")
		p.onHost("test ! -e ../taken; ! ls -A .. | grep atelier-")
	})
	t.Run("what comes out is under apply's guards", func(t *testing.T) {
		p := p.in(t)
		inCage("mkdir -p /tmp/out/{.git,tools}; cd /tmp/out; echo x | tee .git/config .envrc tools/pre-commit plain; ln -s /etc link")
		copied := p.try("cp", id+":/tmp/out/.", ".")
		p.equal(copied.code, 1)
		p.contains(copied.stderr, "held .envrc", "held tools: your git runs it", "left out .git", "left out link")
		p.onHost("test -f plain -a ! -e .envrc -a ! -e tools/pre-commit -a ! -L link; git config core.hooksPath")
		inCage("head -c 50000000 /dev/zero >/tmp/out/more; truncate -s 3G /tmp/out/huge")
		p.contains(p.try("cp", id+":/tmp/out", "../huge").stderr, "a copy may have")
	})
}

func TestLongZoneLocaleAndDevcontainer(t *testing.T) {
	inLongRun(t)
	p := newUser(t).ownLayers()
	p.env = append(p.env, "TZ=Asia/Calcutta", "LANG=de_DE.ISO-8859-1", "LC_ALL=", "LC_PAPER=en_DE.UTF-8", "PRIVATE=of-the-host")
	p.settings(`setup = "date -d @0 +%A%H >~/setup"`)
	p.equal(p.sh(`date -d @0 '+%A %H:%M'; locale charmap; perl -e 1 2>&1; node -p 'Intl.DateTimeFormat().resolvedOptions().locale + " " + new Date(0).getHours()'; cat ~/setup; locale 2>&1 >/dev/null`),
		"Donnerstag 05:30\nUTF-8\nde-DE 5\nThursday00")
	p.equal(p.sh("date -d @0 '+%A %H'", "--env", "TZ=UTC", "--env", "LANG=C"), "Thursday 00")

	// This machine's own glibc, in an image with no zones and no locales.
	files := busybox(map[string]string{"usr/bin/perl": "< /usr/bin/perl"})
	for word := range strings.FieldsSeq(p.onHost("ldd /usr/bin/perl")) {
		if filepath.IsAbs(word) {
			files[word[1:]] = "< " + word
		}
	}
	p.settings(`image_mirror = "` + p.serveImages(map[string]v1.Image{"team/bare:1": p.makeImage(files)}) + `"`)
	p.write(".devcontainer/devcontainer.json", `{
		"image": "team/bare:1", // no tools
		"containerEnv": {"A": "${containerWorkspaceFolder}/a", "LEAK": "${localEnv:PRIVATE}"},
		"remoteEnv": {"PATH": "${containerEnv:PATH}:/more"},
		"initializeCommand": "touch on-the-host",
		"onCreateCommand": "echo first $A >~/order",
		"postCreateCommand": {"one": ["sh", "-c", "echo second >>~/order"]},
		"mounts": ["source=/,target=/host,type=bind"], "privileged": true, "forwardPorts": [3000],
	}`)
	p.equal(p.sh("echo $A; ls /usr/bin/git"), "/usr/bin/git")
	p.takeOffer("team/bare:1", "Not taken", "initializeCommand", "privileged", "3000")
	p.equal(p.must("run", "--", "sh", "-c", `exec 2>&1; cat ~/order; echo $LEAK ${PATH##*:}; test -e /host; echo $?; perl -le 'print scalar localtime 0'`),
		"first /workspace/a\nsecond\n/more\n1\nThu Jan  1 05:30:00 1970")
	p.onHost("test ! -e on-the-host")

	// Its tar is busybox's.
	id := p.must("run", "-d", "--", "sh", "-c", "sleep 1000")
	p.must("cp", ".devcontainer", id+":~")
	p.contains(p.try("cp", ".devcontainer", id+":~").stderr, "--force")
	p.must("cp", id+":~/.devcontainer/devcontainer.json", "../back")
	p.onHost("cmp ../back .devcontainer/devcontainer.json")
}
