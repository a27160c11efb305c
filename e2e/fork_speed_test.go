//go:build linux

package e2e

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// inventPackages gives the project a lockfile for packages of small files at npm.test, and returns their tarballs by path.
func (p *project) inventPackages(packages, filesInEach int) map[string]string {
	tarballs, dependencies, locked := map[string]string{}, object{}, object{}
	for i := range packages {
		name := fmt.Sprint("dep", i)
		files := []string{"package/package.json", encoded(object{"name": name, "version": "1.0.0"})}
		for j := 1; j < filesInEach; j++ {
			files = append(files, fmt.Sprintf("package/lib%d/f%d.js", j/20, j), strings.Repeat(fmt.Sprintf("exports.f%d = () => %d;\n", j, i), 100))
		}
		at := fmt.Sprintf("/%s/-/%[1]s-1.0.0.tgz", name)
		tarballs[at] = p.packed(false, files...)
		sum := sha512.Sum512([]byte(tarballs[at]))
		dependencies[name] = "1.0.0"
		locked["node_modules/"+name] = object{"version": "1.0.0", "resolved": "https://npm.test" + at, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}
	}
	locked[""] = object{"name": "app", "dependencies": dependencies}
	p.write("package.json", encoded(locked[""]))
	p.write("package-lock.json", encoded(object{"name": "app", "lockfileVersion": 3, "packages": locked}))
	return tarballs
}

// BenchmarkFork times the ways to a second workspace with 30,000 dependency files, each up to the end
// of a first command there. It compares them with `npm ci` from loopback, and with `cp -a` in the cage.
func BenchmarkFork(b *testing.B) {
	const install = "npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier"
	p := newRepository(b)
	tarballs := p.inventPackages(300, 100)
	registry := p.serve(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, tarballs[r.URL.Path]) })
	network := append(registry.as("npm.test"), "--allow", "npm.test")
	first := func(workspace string) {
		p.must("run", "-w", workspace, "--", "test", "-s", "node_modules/dep299/lib4/f99.js")
	}
	fork := func(name string) time.Duration {
		return timed(func() { p.must("workspace", "fork", name); first(name) })
	}
	forkRunning := func(name string) time.Duration {
		running := p.background("echo ready; sleep infinity")
		defer running.Wait() //nolint:errcheck // it is killed
		defer func() { p.check(running.Process.Kill()) }()
		return fork(name)
	}
	p.sh("true")
	installing := timed(func() { p.sh(install, network...) })
	took := map[string]time.Duration{"fork": fork("fork")}
	took["running"] = forkRunning("running")
	copying := timed(func() { p.sh("cp -a node_modules ~/copy") })
	// The worst case: a source in use, with as many files that are in no layer yet.
	took["unshared"] = forkRunning("unshared")

	p.accept(fmt.Sprintf("setup = %q", install))
	p.sh("true", append(network, "-w", "first")...)
	took["new"] = timed(func() { first("new") })
	p.equal(p.sh("find node_modules/dep* -type f | wc -l", "-w", "new"), "30000")

	reportTime(b, "install", installing)
	reportTime(b, "copy", copying)
	for name, time := range took {
		reportTime(b, name, time)
		reportRatio(b, name+"/install", time, installing)
		reportRatio(b, name+"/copy", time, copying)
	}
}
