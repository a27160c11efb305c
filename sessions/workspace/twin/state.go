package twin

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// tree maps each path to its kind, followed by its content or its target.
type tree map[string]string

const (
	isFile    = 'f'
	isProgram = 'x'
	isLink    = 'l'
)

var (
	permissions = map[byte]fs.FileMode{isFile: 0o644, isProgram: 0o755}
	gitModes    = map[byte]string{isFile: "100644", isProgram: "100755", isLink: "120000"}
)

func (t tree) add(name string, mode fs.FileMode, data string) {
	kind := isFile
	if mode&fs.ModeSymlink != 0 {
		kind = isLink
	} else if mode&0o100 != 0 {
		kind = isProgram
	}
	t[path.Clean(name)] = string(kind) + data
}

func (t tree) differing(other tree) (names []string) {
	for _, name := range slices.Concat(sortedNames(t), sortedNames(other)) {
		if t[name] != other[name] && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func tokensIn(text string) []string { return regexp.MustCompile(`\b[tu]\d+\b`).FindAllString(text, -1) }

func (t tree) tokens() []string {
	var all strings.Builder
	for _, file := range t {
		all.WriteString(" " + file[1:])
	}
	return tokensIn(all.String())
}

func subjects(log string) []string { return tokensIn(log) }

// state is all that is compared of a repository. Commits are compared by their trees and subjects.
type state struct {
	files           tree
	history, others string
	// head is its commit, and ids those of its history.
	head, ids string
	atMerge   bool
}

const (
	separator = "\n=====\n"
	describe  = `
git log --topo-order --format='%H,%P,%T,%s'; printf '` + separator + `'
git for-each-ref --format='%(refname) %(tree) %(subject)' 'refs/heads/s*'; [ ! -s .git/logs/refs/stash ] || git log -g --format='stash %T %s' refs/stash; printf '` + separator + `'
`
)

func parse(out string) (s state, rest string) {
	parts := strings.SplitN(out, separator, 3)
	var history []string
	for line := range strings.Lines(parts[0]) {
		fields := strings.SplitN(line, ",", 4)
		s.atMerge = s.atMerge || s.ids == "" && strings.Contains(fields[1], " ")
		s.ids += fields[0] + "\n"
		history = append(history, fields[2]+" "+fields[3])
	}
	// Below the head, the order of a history with merges depends on the commits' IDs.
	slices.Sort(history[1:])
	s.head, _, _ = strings.Cut(s.ids, "\n")
	s.history, s.others = strings.Join(history, ""), parts[1]
	return s, parts[2]
}

func (g *game) try(dir, input, script string) (string, error) {
	var complaint strings.Builder
	command := exec.Command("sh", "-ec", environment+script)
	command.Dir, command.Stdin, command.Stderr = dir, strings.NewReader(input), &complaint
	out, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, complaint.String())
	}
	return string(out), err
}

func (g *game) sh(dir, script string) string {
	g.Helper()
	if dir == g.twin {
		g.twinsLog = ""
	}
	out, err := g.try(dir, "", script)
	g.check(err)
	return out
}

// after runs a script in a folder, and returns the state that it leaves.
func (g *game) after(dir, script string) state {
	g.Helper()
	out := g.sh(dir, script+describe)
	if dir == g.twin {
		g.twinsLog = out
	}
	s, _ := parse(out)
	s.files = g.readFiles(dir)
	return s
}

func (g *game) read(dir string) state {
	g.Helper()
	if dir != g.twin || g.twinsLog == "" {
		return g.after(dir, "")
	}
	s, _ := parse(g.twinsLog)
	s.files = g.readFiles(dir)
	return s
}

func (g *game) inCage(script string) state {
	g.Helper()
	s, archive := parse(g.world.Agent("set -e; " + environment + script + describe + "tar -c --warning=no-file-changed --exclude=.git . || [ $? = 1 ]; echo end"))
	s.files = g.untar(archive)
	return s
}

func (g *game) untar(archive string) tree {
	files := tree{}
	for in := tar.NewReader(strings.NewReader(archive)); ; {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		g.check(err)
		data, err := io.ReadAll(in)
		g.check(err)
		if header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeSymlink {
			files.add(header.Name, header.FileInfo().Mode(), string(data)+header.Linkname)
		}
	}
}

func (g *game) readFiles(dir string) tree {
	files, root := tree{}, os.DirFS(dir)
	g.check(fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			if name == ".git" {
				return fs.SkipDir
			}
			return err
		}
		info, err := entry.Info()
		g.check(err)
		data, err := fs.ReadLink(root, name)
		if info.Mode().IsRegular() {
			var raw []byte
			raw, err = fs.ReadFile(root, name)
			data = string(raw)
		}
		files.add(name, info.Mode(), data)
		return err
	}))
	return files
}

func (g *game) writeFiles(dir string, files tree) {
	entries, err := os.ReadDir(dir)
	g.check(err)
	for _, entry := range entries {
		if entry.Name() != ".git" {
			g.check(os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	for name, file := range files {
		name = filepath.Join(dir, name)
		g.check(os.MkdirAll(filepath.Dir(name), 0o755))
		if file[0] == isLink {
			g.check(os.Symlink(file[1:], name))
		} else {
			g.check(os.WriteFile(name, []byte(file[1:]), permissions[file[0]]))
		}
	}
}

// merge has git merge two trees.
func (g *game) merge(base, user, agent tree) (merged tree, clean bool) {
	if base.differing(agent) == nil {
		return user, true
	}
	var stream strings.Builder
	for i, files := range []tree{base, user, agent} {
		fmt.Fprintf(&stream, "reset refs/merge/%d\ncommit refs/merge/%[1]d\nmark :%d\ncommitter Test <> 0 +0000\ndata 0\n", i, i+1)
		if i > 0 {
			stream.WriteString("from :1\ndeleteall\n")
		}
		for name, file := range files {
			fmt.Fprintf(&stream, "M %s inline %s\ndata %d\n%s\n", gitModes[file[0]], name, len(file)-1, file[1:])
		}
	}
	out, err := g.try(g.twin, stream.String(), "git fast-import --quiet --force; tree=$(git merge-tree --write-tree refs/merge/1 refs/merge/2) || exit 0; git -c tar.umask=22 archive $tree")
	g.check(err)
	return g.untar(out), out != ""
}

// rebase has git put the twin's commits on the user's new head. It reports whether that went cleanly.
func (g *game) rebase(before string, agent state) bool {
	if agent.head == before {
		g.sh(g.twin, "git reset -q "+g.user.head)
		return true
	}
	// Atelier leaves a merged branch where it starts, unless the user has rewritten that commit. Git has to be told so.
	editor := ":"
	if strings.Contains(g.user.ids, before) {
		editor = "sed -i '/^reset onto/{N;/$(git rev-list --first-parent --abbrev-commit " + before + ".. | tail -1)/!s/onto/" + before + "/}'"
	}
	const script = `git add -A; git reset -q --hard
GIT_SEQUENCE_EDITOR="%s" git rebase -qi --rebase-merges --reapply-cherry-picks --empty=drop --onto %s %s >/dev/null 2>&1 || { git rebase --abort; echo conflict; }
git log --format=%%s -G'^<<<<<<<' %[2]s.. # git calls some conflicts of a renamed file clean`
	return g.sh(g.twin, fmt.Sprintf(script, editor, g.user.head, before)) == "" && !g.reachesWithdrawn(g.twin)
}
