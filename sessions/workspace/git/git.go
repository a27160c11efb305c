// Package git is every use of git on the host.
//
// Git runs in two kinds of repository: the user's, with hooks and monitors off, and a private one
// in the state folder, which reads the user's objects and is the only place where the guest's
// objects go before they have been checked. It never runs in a folder that the guest can write.
package git

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"atelier/sessions/gitconfig"
)

// Repo runs git in one repository.
type Repo struct {
	// Folder is where commands run, and what their paths are relative to.
	Folder string
	// Prefix is the path of Folder in the work tree: empty, or ending in a slash.
	Prefix string
	// Dir and Common differ in a linked worktree.
	Dir, Common string
	// Format is sha1 or sha256.
	Format string
	env    []string
	// answers holds what git has said of commits, which never change. Only a private repository has it.
	answers *lru.Cache[[sha256.Size]byte, answer]
}

// Find returns the repository that folder belongs to, or nil. A folder that an enclosing
// repository ignores belongs to none.
func Find(ctx context.Context, folder string) (*Repo, error) {
	if repo, err := At(ctx, folder); repo != nil || err != nil {
		return repo, err
	}
	repo := &Repo{Folder: folder}
	if err := repo.locate(ctx); err != nil {
		if strings.Contains(err.Error(), "not a git repository") {
			return nil, nil
		}
		return nil, err
	}
	if _, err := repo.Output(ctx, "", "check-ignore", "-q", "."); exitCode(err) != 1 {
		return nil, err
	}
	return repo, nil
}

// At returns the repository whose top is folder, or nil.
func At(ctx context.Context, folder string) (*Repo, error) {
	dir := filepath.Join(folder, ".git")
	if _, err := os.Lstat(dir); err != nil {
		return nil, nil //nolint:nilerr // there is none
	}
	// Named outright, so that a folder which the user chose works whoever owns it.
	repo := &Repo{Folder: folder, env: []string{"GIT_DIR=" + dir, "GIT_WORK_TREE=" + folder}}
	if err := repo.locate(ctx); err != nil {
		if exitCode(err) > 0 && strings.Contains(err.Error(), "git") && !strings.Contains(err.Error(), "config") {
			return nil, nil // something else that is called .git
		}
		return nil, err
	}
	return repo, nil
}

func (r *Repo) locate(ctx context.Context) error {
	out, err := r.Output(ctx, "", "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir", "--show-object-format", "--show-prefix")
	if err != nil {
		return err
	}
	lines := append(strings.SplitN(out, "\n", 4), "", "", "")
	r.Dir, r.Common, r.Format, r.Prefix = lines[0], lines[1], lines[2], lines[3]
	return nil
}

// Unconfigured returns r without the user's and the system's settings, so with no filter, merge
// driver or textconv.
func (r *Repo) Unconfigured() *Repo {
	return r.With("GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_COUNT=0", "GIT_CONFIG_PARAMETERS=")
}

// Bare writes the little that makes a repository, which is quicker than git init.
func Bare(parent, format string) (*Repo, error) {
	dir := filepath.Join(parent, format)
	repo := &Repo{Folder: dir, Dir: dir, Common: dir, Format: format, env: []string{"GIT_DIR=" + dir}}
	if info, err := os.Stat(filepath.Join(dir, "HEAD")); err == nil && info.Size() > 0 {
		return repo, nil
	}
	for _, folder := range []string{"objects/pack", "refs"} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			return repo, err
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "config"), formatConfig(format), 0o600); err != nil {
		return repo, err
	}
	// HEAD comes last, as it marks the repository as whole.
	return repo, os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/none\n"), 0o600)
}

// formatConfig is the least configuration of a repository with this format of objects.
func formatConfig(format string) []byte {
	if format == "sha1" {
		return gitconfig.Append(nil, "core.repositoryformatversion", "0")
	}
	config := gitconfig.Append(nil, "core.repositoryformatversion", "1")
	return gitconfig.Append(config, "extensions.objectformat", format)
}

// With returns r with more environment variables.
func (r *Repo) With(env ...string) *Repo {
	other := *r
	other.env = slices.Concat(r.env, env)
	return &other
}

// In returns r with folder as its work tree.
func (r *Repo) In(folder string) *Repo {
	other := r.With("GIT_WORK_TREE=" + folder)
	other.Folder = folder
	return other
}

// ownSettings keep git from running anything of the user's, and from reaching the network.
var ownSettings = []string{"core.hookspath=" + os.DevNull, "core.fsmonitor=false", "protocol.allow=never", "gc.auto=0"}

func (r *Repo) command(ctx context.Context, args ...string) *exec.Cmd {
	var settings []string
	for _, setting := range ownSettings {
		settings = append(settings, "-c", setting)
	}
	command := exec.CommandContext(ctx, "git", append(settings, args...)...)
	command.Dir = r.Folder
	// Atelier may itself have been started by git, from a hook or an alias.
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "GIT_") && !slices.ContainsFunc([]string{"CONFIG", "AUTHOR", "COMMITTER", "CEILING"},
			func(kept string) bool { return strings.HasPrefix(pair[len("GIT_"):], kept) })
	})
	command.Env = slices.Concat(inherited, []string{"LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1"}, r.env)
	return command
}

// Run runs one command on streams.
func (r *Repo) Run(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	var complaint bytes.Buffer
	command := r.command(ctx, args...)
	command.Stdin, command.Stdout, command.Stderr = in, out, &complaint
	switch err := command.Run(); {
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("git is not installed; install it and try again")
	case err != nil:
		return fmt.Errorf("git %s: %.500s (%w)", args[max(0, slices.IndexFunc(args, isVerb))], bytes.TrimSpace(complaint.Bytes()), err)
	}
	return nil
}

func isVerb(arg string) bool { return arg != "-c" && !strings.Contains(arg, "=") }

// Output runs one command and returns what it printed, less the last line feed.
func (r *Repo) Output(ctx context.Context, input string, args ...string) (string, error) {
	var out bounded
	err := r.Run(ctx, strings.NewReader(input), &out, args...)
	return strings.TrimSuffix(out.text.String(), "\n"), err
}

type answer struct {
	text string
	err  error
}

// recall is Output for a question that names objects only by their IDs, and so always has the same answer.
func (r *Repo) recall(ctx context.Context, input string, args ...string) (string, error) {
	if r.answers == nil {
		return r.Output(ctx, input, args...)
	}
	key := sha256.Sum256([]byte(strings.Join(args, "\x00") + "\x00" + input))
	if known, found := r.answers.Get(key); found {
		return known.text, known.err
	}
	text, err := r.Output(ctx, input, args...)
	if (err == nil || exitCode(err) == 1) && len(text) < 256<<10 {
		r.answers.Add(key, answer{text, err})
	}
	return text, err
}

const maxOutput = 256 << 20

// bounded stops a command whose output has no end in sight: a few trees can name billions of files.
type bounded struct{ text strings.Builder }

func (b *bounded) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxOutput {
		return 0, errors.New("more than 256 MiB of output")
	}
	return b.text.Write(p)
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}

func splitNUL(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}

func lines(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, "\n") + "\n"
}
