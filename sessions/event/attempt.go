package event

import "strings"

// Attempt says in a few words what a denial refused: "create /usr/bin/tsc", "unshare(CLONE_NEWUSER)".
// Like the fields that it is made of, it has to be escaped before display.
func (e Event) Attempt() string {
	verb := e.verb()
	switch {
	case e.Layer == Limit && e.Reason != "":
		return e.Reason
	case e.Call == "":
		return e.Target
	case verb != "" && e.Target != "":
		return verb + " " + e.Target
	case e.Target != "" && e.Args == "":
		return e.Call + " " + e.Target
	default:
		return strings.TrimSpace(e.Call + "(" + e.Args + ") " + e.Target)
	}
}

const (
	verbRead = "read"
	verbRun  = "run"
)

// OnlyReads reports whether a denied call would have read or run a file, and not changed one.
func (e Event) OnlyReads() bool {
	verb := e.verb()
	return verb == verbRead || verb == verbRun
}

func (e Event) verb() string {
	switch e.Call {
	case "open", "openat", "openat2":
		switch {
		case strings.Contains(e.Args, "O_CREAT"), strings.Contains(e.Args, "O_TMPFILE"):
			return "create"
		case strings.Contains(e.Args, "O_WRONLY"), strings.Contains(e.Args, "O_RDWR"):
			return "write"
		}
		return verbRead
	case "creat", "mkdir", "mkdirat":
		return "create"
	case "unlink", "unlinkat", "rmdir":
		return "remove"
	case "rename", "renameat", "renameat2":
		return "rename"
	case "link", "linkat", "symlink", "symlinkat":
		return "link"
	case "execve", "execveat":
		return verbRun
	case "chmod", "fchmod", "fchmodat", "fchmodat2":
		return "chmod"
	case "chown", "fchown", "lchown", "fchownat":
		return "chown"
	case "utime", "utimes", "utimensat":
		return "touch"
	}
	return ""
}
