package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
)

type cpFlags struct {
	force bool
	yes   []string
}

func cpCommand() *cobra.Command {
	var flags cpFlags
	command := &cobra.Command{
		Use:   "cp SOURCE DESTINATION",
		Short: "Copy a file or a folder into or out of a running session's cage",
		Long: "Copy a file or a folder into or out of a running session's cage. One of the two is SESSION:PATH, where a\n" +
			"relative path starts at /workspace. A source that ends in /. stands for what is in that folder.\n" +
			"Files that this machine would run by itself do not come out, and those that look secret do not go in,\n" +
			"until you name them. The exit code is 1 if anything was left out.",
		Example: "  atelier cp 1:/tmp/report.html .\n  atelier cp ./fixtures 1:testdata\n  atelier cp --force 1:dist/. ./public",
		Args:    cobra.ExactArgs(2),
		RunE:    withProject(flags.run),
	}
	command.Flags().BoolVarP(&flags.force, "force", "f", false, "replace files that exist")
	command.Flags().StringArrayVar(&flags.yes, "yes", nil, "also copy the held file or folder at this `path` of the host")
	return command
}

func (f *cpFlags) run(ctx context.Context, project config.Project, args []string) error {
	request, err := parseCopy(args[0], args[1], runtime.GOOS)
	if err != nil {
		return err
	}
	request.Session, err = sessionID(ctx, project, request.Session)
	if err != nil {
		return err
	}
	request.Force = f.force
	request.By = config.UserName()
	request.Host, err = filepath.Abs(request.Host)
	if err != nil {
		return err
	}
	if err := parseEach("--yes", f.yes, &request.Yes, filepath.Abs); err != nil {
		return err
	}
	copied, err := control.Copy.Call(ctx, control.Connect(project.State), request)
	if err != nil || copied.LeftOutCount == 0 {
		return err
	}
	anyHeld := false
	for _, file := range copied.LeftOut {
		verb := "left out"
		if file.Held {
			verb, anyHeld = "held", true
		}
		if name, inside := pathBelow(currentFolder(), file.Path); inside {
			file.Path = name
		}
		say("%s %s: %s", verb, escape.Line(file.Path), escape.Line(file.Reason))
	}
	if more := copied.LeftOutCount - len(copied.LeftOut); more > 0 {
		say("and %d more", more)
	}
	if anyHeld {
		say("the rest was copied; to take what is held, read it first, then copy again with --force --yes PATH")
	}
	return exitCode(1)
}

// parseCopy finds the side that is in a cage, on a host that runs the given system.
func parseCopy(source, destination, system string) (request control.CopyRequest, _ error) {
	from, fromPath := splitSession(source, system)
	to, toPath := splitSession(destination, system)
	switch {
	case source == "" || destination == "":
		return request, errors.New("a path is empty; write . for the current folder")
	case from == "" && to == "":
		return request, errors.New("one of the two paths has to be in a cage, as in 1:/tmp/file; `atelier ls` lists the sessions")
	case from != "" && to != "":
		return request, errors.New("one of the two paths has to be on this machine; put ./ before one that has a colon")
	case from != "":
		request = control.CopyRequest{Session: from, Cage: fromPath, Host: toPath, Out: true}
	default:
		request = control.CopyRequest{Session: to, Cage: toPath, Host: fromPath}
	}
	if request.Host == "-" {
		return request, errors.New("cp takes no stream; use `atelier exec SESSION -- cat FILE`, or write ./- for a file of that name")
	}
	_, last := filepath.Split(fromPath)
	request.Contents = last == "." || last == ".." || strings.Trim(fromPath, "/") == ""
	request.IntoFolder = toPath != "" && os.IsPathSeparator(toPath[len(toPath)-1])
	return request, nil
}

// splitSession returns no session for a path of the host: one with a separator before its colon, or a drive's letter.
func splitSession(arg, system string) (session, path string) {
	session, path, found := strings.Cut(arg, ":")
	isDrive := system == "windows" && len(session) == 1 && (session[0] < '0' || session[0] > '9')
	if !found || session == "" || isDrive || strings.ContainsAny(session, `/\.`) {
		return "", arg
	}
	return session, path
}
