//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const goTest = `package quiet

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"os/user"
	"testing"
)

func TestOrdinaryThings(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	_, err1 := http.Get(server.URL)
	_, err2 := user.Current()
	if err3 := exec.Command("ls", t.TempDir()).Run(); err1 != nil || err2 != nil || err3 != nil {
		t.Fatal(err1, err2, err3)
	}
}
`

func TestOrdinaryWorkIsQuiet(t *testing.T) {
	t.Parallel() // beside the tests that mostly wait
	p := newProject(t)
	p.write("package/package.json", `{"name": "dep", "version": "1.0.0", "scripts": {"postinstall": "touch built"}}`)
	p.write("quiet_test.go", goTest)
	// The default toolbox has no Go, so the test's own binary is built here.
	build := exec.Command("go", "test", "-c", "-ldflags=-s", "-o", filepath.Join(p.dir, "gotest"), filepath.Join(p.dir, "quiet_test.go"))
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	p.check(build.Run())
	p.sh(`set -e
		(cd /tmp; python3 -m venv venv; venv/bin/python -c 'import multiprocessing, ssl; multiprocessing.Pool(2).map(abs, [1])') & python=$!
		bash -lic true; ps aux; ./gotest
		test "$(perl -e 'print((getpwuid($<))[0])')" = agent
		grep -Rs no-such-text ~ || test $? = 2; rg --hidden --follow no-such-text ~ || test $? = 2
		tar czf /tmp/dep.tgz package; mkdir /tmp/app; cd /tmp/app
		echo {} > package.json; npm install --offline --no-audit ../dep.tgz; test -e node_modules/dep/built
		echo 'int main() {}' > main.c; make main; ./main
		git init -q; git add .; git -c user.name=a -c user.email=a@ok.test commit -qm first; git clone -q . ../clone; git gc -q
		wait $python`, "--offline")
	p.equal(needingAttention(p.events()), "")
	p.equal(p.must("log", "--kind", "denial"), "")
	p.contains(p.must("log", "--kind", "denial", "--routine"), "io_uring_setup")
}
