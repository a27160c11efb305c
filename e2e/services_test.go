//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"
)

// recipes returns the manual's settings for PostgreSQL and Redis.
func (p *project) recipes() string {
	page, err := os.ReadFile("../docs/services.md")
	p.check(err)
	for _, block := range fencedBlock.FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(block[2], "initdb") {
			return block[2]
		}
	}
	p.Fatal("the manual has no recipe for PostgreSQL")
	return ""
}

func TestLongServicesAndAddedPackages(t *testing.T) {
	inLongRun(t)
	p := newUser(t).ownLayers()
	p.accept("writable = ['/usr/local/bin']\n" + p.recipes())
	p.equal(p.sh(`psql -qU postgres -c 'create table kept as select 42'; redis-cli set kept 43`), "OK")

	w := p.openTUI(140, 35)
	w.see("postgres ∞", "redis ∞")
	w.awaitShell()
	// The stop below is of a database that is in use, and the add of a cage with a mount in /usr.
	w.enter(`echo mine >/usr/local/bin/mine; sudo apt-get update && sudo DEBIAN_FRONTEND=noninteractive apt-get install -y sqlite3 && sqlite3 :memory: 'select 6*111'; cat /usr/local/bin/mine | rev`)
	w.see("install sqlite3")
	elsewhere := p.shell("--throwaway")
	p.contains(elsewhere.run("sqlite3 --version"), "not found")
	w.press(`C-\`, "e")
	w.see("Add Debian packages?")
	w.press("Y")
	w.see("666", "enim")
	p.contains(elsewhere.run("sqlite3 :memory: 'select 7'"), "7 [0]")
	p.contains(elsewhere.run("dpkg-query -Wf '${db:Status-Status} ' git postgresql sqlite3; find /var/lib/dpkg/ ! -readable; echo end"), "installed installed installed end")

	// A package's own script sees the packages below, and its folder is there at once.
	p.must("add", "Gawk,", "nginx-light")
	p.contains(elsewhere.run("awk --version; touch /var/log/nginx/x"), "GNU Awk", "[0]")
	p.contains(p.try("add", "no-such-package").stderr, "Unable to locate package no-such-package")
	p.equal(p.must("add"), "sqlite3\ngawk\nnginx-light")
	elsewhere.end()

	w.enter(`psql -U postgres -c 'select 5*111' -c 'select pg_sleep(600)'`)
	w.see("555")
	p.must("stop")
	p.equal(p.sh(`psql -AtU postgres -h localhost -c 'table kept'; redis-cli get kept; sqlite3 :memory: 'select 44'`), "42\n43\n44")
	p.equal(p.sh(`/usr/lib/postgresql/*/bin/pg_controldata /var/lib/postgresql/data | sed -n 's/.*cluster state: *//p'`, "--offline"), "shut down")
	p.equal(needingAttention(p.events()), "")

	other := newUser(t)
	other.contains(other.trySh("sqlite3 --version").stderr, "not found")
}

// BenchmarkAdd times a small package beside PostgreSQL: added to a running session, and by the settings and a new session.
func BenchmarkAdd(b *testing.B) {
	p := newUser(b).ownLayers()
	p.accept(`packages = ["postgresql"]`)
	running := p.shell()
	added := timed(func() {
		p.must("add", "tree")
		p.contains(running.run("tree --version"), "[0]")
	})
	running.end()
	p.must("add", "--remove", "tree")
	restarted := timed(func() {
		p.accept(`packages = ["postgresql", "tree"]`)
		p.sh("tree --version")
	})
	reportTime(b, "add", added)
	reportTime(b, "restart", restarted)
	reportRatio(b, "add/restart", added, restarted)
}
