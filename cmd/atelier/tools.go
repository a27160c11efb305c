package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

func openCommand() *cobra.Command {
	var printOnly bool
	command := &cobra.Command{
		Use:   "open",
		Short: "Open a read-only copy of a workspace's files",
		Long: "Open a read-only copy of a workspace's files in $VISUAL or $EDITOR, or else in the file manager.\n" +
			"Do not let an editor trust that folder: a language server may build what it opens.",
		Args: cobra.NoArgs,
	}
	command.Flags().BoolVar(&printOnly, "print", false, "make the copy, and only print its folder")
	return withWorkspace(command, func(ctx context.Context, w *workspaceClient, _ []string) error {
		r, err := w.review(ctx, nil, review.Request{})
		if err != nil {
			return err
		}
		copied, err := copyOut(ctx, w, review.CopyRequest{Workspace: r.Name, Files: r.Files, Whole: true})
		if err != nil {
			return err
		}
		fmt.Println(copied.After)
		if printOnly {
			return nil
		}
		if editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR")); editor != "" {
			return runTool(editor, copied.After)
		}
		if err := browser.OpenFile(copied.After); err != nil {
			return fmt.Errorf("cannot open the folder (%w); set VISUAL to your editor", err)
		}
		return nil
	})
}

// copyOut makes a copy for the user's tools, and says what they should know of it.
func copyOut(ctx context.Context, w *workspaceClient, request review.CopyRequest) (review.Copy, error) {
	copied, err := control.CopyOut.Call(ctx, w.dial, request)
	w.release()
	if err != nil {
		return copied, err
	}
	for _, omission := range copied.LeftOut[:min(len(copied.LeftOut), maxNamed)] {
		say("%s is %s", escape.Line(omission.Path), escape.Line(omission.Explain()))
	}
	if more := len(copied.LeftOut) - maxNamed; more > 0 {
		say("and %d more", more)
	}
	say("this is a read-only copy of the agent's files, in which held ones end in .held")
	say("do not trust the folder if your editor asks: a language server may build what it opens")
	return copied, nil
}

// gitDiffTool stands for the tool that the user's git is set up with.
const gitDiffTool = "git"

func showInTool(ctx context.Context, w *workspaceClient, r review.Review, tool string) error {
	copied, err := copyOut(ctx, w, review.CopyRequest{Workspace: cmp.Or(r.Name, w.name), Files: r.Files})
	if err != nil {
		return err
	}
	sayWhatIsApart(r)
	if tool == gitDiffTool {
		// In the project, git would run the project's diff drivers on the agent's content.
		git := exec.Command("git", "difftool", "--no-index", "--no-prompt", filepath.Base(copied.Before), filepath.Base(copied.After))
		git.Dir = filepath.Dir(copied.After)
		err = runAttached(git)
	} else {
		err = runTool(tool, copied.Before, copied.After)
	}
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() == 1 {
		return nil // as diff does, it says that there are differences
	}
	return err
}

// runTool runs a command line of the user's on some folders.
func runTool(line string, folders ...string) error {
	if runtime.GOOS == "windows" {
		line = strings.ReplaceAll(line, `\`, "/")
	}
	words, err := shellquote.Split(line)
	if err != nil || len(words) == 0 {
		return fmt.Errorf("%q is not a command; write it as in a shell", line)
	}
	return runAttached(exec.Command(words[0], append(words[1:], folders...)...))
}

func runAttached(tool *exec.Cmd) error {
	tool.Stdin, tool.Stdout, tool.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := tool.Run(); errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("there is no program %q on your PATH; install it, or name another", tool.Args[0])
	} else if err != nil {
		return fmt.Errorf("%s: %w", tool.Args[0], err)
	}
	return nil
}
