//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"testing"
)

// TestTheMainJob is a user's first minute, on a real terminal and a real VM.
func TestTheMainJob(t *testing.T) {
	p := newProject(t)
	mock := p.serve(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "from the mock") })
	p.write("six.py", "print('python says', 2 * 3)")
	p.write("seven.js", "console.log('node says', 3 + 4)")
	w := p.openTUI(160, 40, mock.allowed("ok.test")...)
	w.see("$ ", "Egress", "Denials")
	w.enter("git init -q && git add . && git status --short; python3 six.py; node seven.js; curl https://ok.test/")
	w.see("A  six.py", "python says 6", "node says 7", "from the mock")
	w.match(`│ ✓ ok\.test.* GET / .*curl`)

	w.enter("curl https://no.test")
	w.match(`│.*no\.test`)
	w.press(prefix, "e", "N")
	w.match(`│ ✗ no\.test.*curl`)
	w.enter("unshare -U true; touch /usr/bin/x")
	w.match(`│ seccomp +unshare\(.*NEWUSER.*unshare`)
	w.match(`│ mount +create /usr/bin/x .*touch`)
	w.press(prefix, "D", "l")
	w.match(`▌.*✗ create /usr/bin/x`)
	w.see("Timeline of session 1", "$ unshare -U true", "✗ no.test")
}
