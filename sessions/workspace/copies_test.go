//go:build linux

package workspace

import (
	"strings"
	"testing"

	"atelier/sessions/workspace/review"
)

const listCopy = `find . ! -type d -printf '%P %y %m ' -exec cat {} \; -printf ';\n' | LC_ALL=C sort`

func (r *rig) copyOut(files []review.Change, whole bool) review.Copy {
	r.Helper()
	copied, err := r.CopyOut(r.ctx, review.CopyRequest{Files: files, Whole: whole})
	check(r, err)
	return copied
}

func TestACopyIsInert(t *testing.T) {
	r := quickRig(t, `git init -q; mkdir .vscode; printf mine >.vscode/tasks.json; printf same >same; printf old >edited; printf bye >gone; git add .; git commit -qm first`)
	r.agent(`printf new >edited; chmod +x edited; rm gone; ln -s same near; ln -s /etc/passwd far; printf run >.envrc; printf rust >build.rs; printf decoy >build.rs.held
		printf x >"$(printf 'a\033[2J\nb')"; mkdir bare; printf 'ref: refs/heads/x' >bare/HEAD; printf '\211PNG' >p.png`)
	files := r.review().Files
	// A client's word is not taken for what a name is.
	for _, name := range []string{"../out", ".git/config", "sub/.GIT/config"} {
		files = append(files, review.Change{Path: name, New: files[0].New})
	}
	copied := r.copyOut(files, true)
	expect(t, "the copy", strings.TrimSpace(sh(t, copied.After, listCopy)), strings.Join([]string{
		".envrc.held f 400 run;", ".vscode.held/tasks.json.held f 400 mine;", "a\ufffd[2J\ufffdb f 400 x;", "bare.held/HEAD.held f 400 ref: refs/heads/x;",
		"build.rs.held f 400 rust;", "edited f 400 new;", "near f 400 same;", "p.png f 400 \x89PNG;", "same f 400 same;",
	}, "\n"))
	var leftOut []string
	for _, omission := range copied.LeftOut {
		leftOut = append(leftOut, omission.Path)
	}
	expect(t, "what is left out", strings.Join(leftOut, " "), "build.rs.held far ../out .git/config sub/.GIT/config")

	copied = r.copyOut(r.review("edited", "gone").Files, false)
	expect(t, "the old side", strings.TrimSpace(sh(t, copied.Before, listCopy)), "edited f 400 old;\ngone f 400 bye;")
	expect(t, "the new side", strings.TrimSpace(sh(t, copied.After, listCopy)), "edited f 400 new;")
	copied = r.copyOut(r.review("near").Files, false)
	expect(t, "the next copy", strings.TrimSpace(sh(t, copied.After, listCopy)), "near f 400 same;")
}
