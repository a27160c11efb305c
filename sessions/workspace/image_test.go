//go:build linux

package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	erofs "github.com/erofs/go-erofs"
)

// unpack lays an image over the folder into, as the guest's overlay does.
func unpack(t failer, image, into string) {
	t.Helper()
	file, err := os.Open(image)
	check(t, err)
	defer file.Close()
	files, err := erofs.Open(file)
	check(t, err)
	check(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		check(t, err)
		info, err := entry.Info()
		check(t, err)
		if stat := info.Sys().(*erofs.Stat); stat.UID != 1001 || stat.GID != 1001 {
			t.Fatalf("%s belongs to %d:%d", name, stat.UID, stat.GID)
		}
		path := filepath.Join(into, name)
		if old, err := os.Lstat(path); err == nil && (!old.IsDir() || !info.IsDir()) {
			check(t, os.RemoveAll(path))
		}
		switch {
		case info.IsDir():
			return os.MkdirAll(path, 0o755)
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := fs.ReadLink(files, name)
			check(t, err)
			return os.Symlink(target, path)
		case !info.Mode().IsRegular():
			return nil
		}
		data, err := fs.ReadFile(files, name)
		check(t, err)
		check(t, os.WriteFile(path, data, info.Mode()))
		return os.Chtimes(path, info.ModTime(), info.ModTime())
	}))
}

// copyIn returns a folder with what a cage would see of the project.
func copyIn(t *testing.T, folder string, include ...string) string {
	t.Helper()
	p, err := Open(t.Context(), folder, t.TempDir(), Options{Include: include})
	check(t, err)
	defer p.Close()
	image, err := p.Image(t.Context())
	check(t, err)
	cage := t.TempDir()
	unpack(t, image, cage)
	return cage
}

const listFiles = `find . -name .git -prune -o ! -type d -print | cut -c3- | LC_ALL=C sort | xargs`

func TestWhatGoesIn(t *testing.T) {
	const files = `mkdir -p src build data/deep empty; echo a >src/a; echo b >build/out; echo d >data/deep/d; echo e >data/e; echo S >data/.env
		printf 'build/\r\ndata/\n*.log\n' >.gitignore; echo l >x.log; echo s >run; chmod 755 run; ln -s src/a link; mkfifo pipe; touch -d 2020-02-02 src/a`
	const secrets = `echo T=1 >.env; echo T= >.env.example; echo //r.test/:_authToken=abc >.npmrc; echo '//r.test/:_authToken=${T}' >src/.npmrc
		printf -- '-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEAxxxx\n' >notes; echo u >:untracked`
	const ordinary = ".env.example .gitignore :untracked link run src/.npmrc src/a"
	t.Run("no git", func(t *testing.T) {
		cage := copyIn(t, newFolder(t, files+";"+secrets))
		expect(t, "files", sh(t, cage, listFiles), ordinary)
		expect(t, "modes, links and times", sh(t, cage, "test -d empty; test ! -e .git; stat -c %a run; readlink link; date -r src/a +%F"), "755\nsrc/a\n2020-02-02")
	})
	t.Run("git", func(t *testing.T) {
		folder := newFolder(t, files+commitAll+secrets)
		expect(t, "files", sh(t, copyIn(t, folder), listFiles), ordinary)
		expect(t, "with includes", sh(t, copyIn(t, folder, " ./data/", "*.log", `build\out`, ".env"), listFiles),
			".env .env.example .gitignore :untracked build/out data/deep/d data/e link run src/.npmrc src/a x.log")
		sh(t, folder, "git add -f .env data/e")
		expect(t, "once tracked", sh(t, copyIn(t, folder), "ls .env data"), ".env\n\ndata:\ne")
	})
}

func TestGitInTheCage(t *testing.T) {
	skipIfShort(t)
	top := newFolder(t, `mkdir sub other; echo 1 >sub/a; echo hidden >other/b; echo '/sub/gen/' >.gitignore`+commitAll+`
		git config user.name 'A "User"'; git tag -am v1 v1
		git remote add origin https://me:TOKEN@git.test/r.git; git remote add bucket s3://me:TOKEN@bucket.test/r; git config http.extraheader 'Authorization: TOKEN'
		echo more >other/c; git add .; git commit -qm beside; echo 2 >sub/a; git commit -qam second
		echo TOKEN >stashed; git stash -qu; git worktree add -q ../linked -b side
		git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib; git -c protocol.file.allow=always submodule -q add "$PWD/../lib" lib; git commit -qm module
		git clone -q --depth 1 file://$PWD ../shallow; git init -q --object-format=sha256 ../new; echo s >../new/s; git -C ../new add s; git config core.fsmonitor 'touch marker; false'`)
	const describe = `git fsck --no-dangling 2>&1 | grep -v ^notice || true; git status --short; git branch --show-current; git log --all --format=%s | sort | xargs`
	for folder, want := range map[string]string{
		".":          "main\nbeside first module second",
		"../linked":  "side\nbeside first module second",
		"sub":        "main\nfirst second",
		"../shallow": "main\nmodule",
		"../new":     "A  s\nmaster",
	} {
		t.Run(folder, func(t *testing.T) {
			cage := copyIn(t, filepath.Join(top, folder))
			expect(t, "git", sh(t, cage, describe), want)
			everything := sh(t, cage, "cat .git/config; git cat-file --batch-all-objects --batch")
			expect(t, "a token went in", strings.Contains(everything, "TOKEN"), false)
			switch folder {
			case ".":
				expect(t, "settings", sh(t, cage, "git config user.name; git remote get-url origin; git describe --abbrev=0; git submodule foreach -q git log --format=%s"),
					"A \"User\"\nhttps://git.test/r.git\nv1\nlib")
			case "sub":
				expect(t, "a folder beside went in", strings.Contains(everything, "hidden"), false)
				expect(t, "rules from above", sh(t, cage, "git check-ignore gen/x"), "gen/x")
			}
			expect(t, "the monitor ran", sh(t, top, "find .. -name marker"), "")
		})
	}
}

func TestRefusedFolders(t *testing.T) {
	home := newFolder(t, "mkdir -p user/app; ln -s user alias")
	t.Setenv("HOME", filepath.Join(home, "user"))
	for _, name := range []string{"user", "alias", "."} {
		expectError(t, CheckFolder(filepath.Join(home, name)), "home folder")
	}
	expectError(t, CheckFolder("/"), "root of the file system")
	check(t, CheckFolder(filepath.Join(home, "user", "app")))
}

func TestLimits(t *testing.T) {
	for script, complaint := range map[string]string{
		"truncate -s 3G big":                           "big is 3.0 GiB",
		"mkdir -p " + strings.Repeat("d/", MaxDepth+1): "folders deep",
	} {
		p, err := Open(t.Context(), newFolder(t, script), t.TempDir(), Options{})
		check(t, err)
		_, err = p.Image(t.Context())
		expectError(t, err, complaint)
		p.Close()
	}
}
