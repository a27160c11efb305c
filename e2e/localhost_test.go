//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// shell is a session that runs each line that it is told, and then prints the line's exit code.
func (p *project) shell(flags ...string) *dialogue {
	d := p.converse(`echo open; while read -r line; do echo "$(eval "$line" 2>&1; echo "[$?]")" | tr '\n' ' '; echo; done`, flags...)
	p.equal(d.hear(), "open")
	return d
}

func (d *dialogue) run(line string) string {
	d.Helper()
	d.say(line)
	return d.hear()
}

// serving starts a server in a shell's cage, and returns once it listens.
func (d *dialogue) serving(address string) {
	d.Helper()
	d.equal(d.run("rm -f /tmp/up; mkfifo /tmp/up; ./netclient serve "+address+" >/tmp/up 2>&1 & head -1 /tmp/up"), "up [0]")
}

const refused = "[7]" // curl's code

var localhostTests = []networkTest{
	{"a workspace has one localhost", func(n *network) {
		first, second := n.shell("--host-port", n.site.port), n.shell()
		offline, elsewhere := n.shell("--offline"), n.shell("--throwaway")
		n.equal(second.run("curl -s localhost:3000"), refused)
		first.serving("127.0.0.1:3000")
		n.equal(n.egressOf(func() {
			n.equal(second.run("curl -s localhost:3000 [::1]:3000"), "from 127.0.0.1:3000from 127.0.0.1:3000[0]")
		}), "")
		n.equal(offline.run("curl -s localhost:3000"), refused)
		n.equal(elsewhere.run("curl -s localhost:3000"), refused)
		offline.serving("127.0.0.1:3001")
		n.equal(first.run("curl -s localhost:3001"), refused)

		// Each can bind the same port, and then reaches its own.
		second.serving("0.0.0.0:3000")
		n.equal(second.run("curl -s localhost:3000")+first.run("curl -s localhost:3000"), "from 0.0.0.0:3000[0]from 127.0.0.1:3000[0]")
		first.run("pkill netclient; while pgrep netclient; do :; done")
		n.equal(first.run("curl -s localhost:3000"), "from 0.0.0.0:3000[0]")

		// A host port is one session's, whoever else listens on its number.
		site := "curl -s localhost:" + n.site.port
		n.equal(second.run(site), refused)
		first.serving("127.0.0.2:" + n.site.port)
		n.equal(second.run(site+" || echo reset"), "reset [0]")
		second.serving("127.0.0.1:" + n.site.port)
		n.equal(first.run(site), "hello [0]")

		second.end()
		n.equal(first.run("curl -s localhost:3000"), refused)
		for _, d := range []*dialogue{first, offline, elsewhere} {
			d.end()
		}
	}},
	{"a running cage takes a host port, a writable folder and a limit", func(n *network) {
		defer n.write("atelier.toml", "")
		running := n.shell()
		site := "curl -s localhost:" + n.site.port
		n.equal(running.run(site), refused)
		n.must("allow", "--host-port", n.site.port)
		n.equal(running.run(site), "hello [0]")

		n.accept("writable = ['/opt/cache', '/usr/local/bin']\nlimits.processes = 2000\nlimits.memory = '1M'")
		n.equal(running.run("echo kept | tee /opt/cache/a /usr/local/bin/b; cat /sys/fs/cgroup/pids.max"), "kept 2000 [0]")
		n.contains(running.run("touch /opt/x"), "Read-only")
		n.write("atelier.toml", "writable = ['/opt']")
		n.contains(n.try("trust", "--yes").stderr, "is accepted, but session", "has to be restarted", "/opt would hide")
		n.equal(running.run("cat /opt/cache/a"), "kept [0]")
		running.end()
	}},
	{"a service runs before the session, and ends cleanly after it", func(n *network) {
		defer n.write("atelier.toml", "")
		n.accept(`services.web = '(trap "sleep 0.3; echo clean >~/ended; exit" TERM; ./netclient serve 127.0.0.1:3000 & wait)'`)
		n.equal(n.sh("curl -s localhost:3000"), "from 127.0.0.1:3000")
		n.equal(n.sh("curl -s localhost:3000; cat ~/ended", "--offline"), "clean")
	}},
	{"stand-ins and made-up files", func(n *network) {
		seen := n.trySh(`sudo apt-get -qq update && echo updated; sudo id; docker ps; sudo apt install -y sl; apt-get --version; lscpu -p=cpu | tail -1`)
		n.contains(seen.stdout, "updated\napt 3.", fmt.Sprint("\n", len(n.sh("grep ^processor /proc/cpuinfo | cut -c1 | tr -d '\n'"))-1, "\n"))
		n.contains(seen.stderr, "a cage has no root", "no container engine", "`atelier add sl` installs it")
		n.contains(n.must("why"), "rule package")
		n.contains(n.sh(`dpkg -s git; apt list --installed 2>&1 | grep ^jq/; apt-cache policy jq 2>&1; docker-compose up 2>&1; true`),
			"install ok installed", "jq/", "no lists", "no container engine")
	}},
}

// BenchmarkLocalhost times a stream between two sessions, against the same within one.
func BenchmarkLocalhost(b *testing.B) {
	const size = 512 << 20
	p := newProject(b)
	p.write("stream.py", fmt.Sprintf(`import socket, sys, time
if sys.argv[1] == "serve":
    server = socket.create_server(("127.0.0.1", 3000))
    print("up", flush=True)
    while True:
        with server.accept()[0] as client:
            block = bytes(1 << 18)
            for _ in range(%d >> 18):
                client.sendall(block)
client, room, began = socket.create_connection(("127.0.0.1", 3000)), bytearray(1 << 18), time.monotonic()
while client.recv_into(room):
    pass
print(int((time.monotonic() - began) * 1e6))
`, size))
	server, other := p.shell(), p.shell()
	p.equal(server.run("mkfifo /tmp/up; python stream.py serve >/tmp/up 2>&1 & head -1 /tmp/up"), "up [0]")
	from := func(d *dialogue) func() time.Duration {
		return func() time.Duration {
			return p.microseconds(strings.TrimSuffix(d.run("python stream.py read"), " [0]"))
		}
	}
	times := medians(5, from(server), from(other))
	reportSpeed(b, "within", size, times[0])
	reportSpeed(b, "between", size, times[1])
	reportRatio(b, "between/within", times[0], times[1])
}
