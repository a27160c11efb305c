//go:build linux

package child

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// PipeSize is the most that a command's stream holds.
const PipeSize = 1 << 20

// Command is a session's program.
type Command struct {
	Argv, Env []string
	Dir       string
	// Cols and Rows are zero for pipes.
	Cols, Rows int
}

// Running is a started Command.
type Running struct {
	PID  int
	Exit <-chan int
	// Streams are our ends: a PTY's master, or stdin, stdout and stderr.
	Streams []*os.File
}

// StartError says that a command could not begin. Code is 127 if it was not found, else 126.
type StartError struct {
	Code   int
	Reason string
}

func (e *StartError) Error() string { return e.Reason }

// Start runs the command as the leader of a new session, which has the PTY as its terminal.
func (c Command) Start() (Running, error) {
	ours, theirs, err := c.streams()
	defer closeAll(theirs)
	running := Running{Streams: ours}
	if err == nil {
		attributes := &syscall.ProcAttr{Dir: c.Dir, Env: c.Env, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: c.Cols > 0}}
		for i := range 3 {
			attributes.Files = append(attributes.Files, theirs[i%len(theirs)].Fd())
		}
		program := c.find()
		running.PID, running.Exit, err = Start(program, c.Argv, attributes)
		if err == syscall.ENOEXEC {
			// Like a shell, take a file with no #! line for a script.
			running.PID, running.Exit, err = Start("/bin/sh", append([]string{"sh", program}, c.Argv[1:]...), attributes)
		}
	}
	if err == nil {
		return running, nil
	}
	closeAll(ours)
	if errors.Is(err, fs.ErrNotExist) {
		return Running{}, &StartError{127, c.Argv[0] + ": command not found"}
	}
	return Running{}, &StartError{126, fmt.Sprintf("%s: %v", c.Argv[0], err)}
}

// find searches the command's own PATH. It returns "" for none, which fails to start as missing.
func (c Command) find() string {
	if strings.Contains(c.Argv[0], "/") {
		return c.Argv[0]
	}
	var path string
	for _, variable := range c.Env {
		if value, found := strings.CutPrefix(variable, "PATH="); found {
			path = value
		}
	}
	for dir := range strings.SplitSeq(path, ":") {
		if info, err := os.Stat(dir + "/" + c.Argv[0]); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return dir + "/" + c.Argv[0]
		}
	}
	return ""
}

func (c Command) streams() (ours, theirs []*os.File, err error) {
	if c.Cols > 0 {
		master, terminal, err := pty.Open()
		if err != nil {
			return nil, nil, err
		}
		ours, theirs = []*os.File{master}, []*os.File{terminal}
		if err := Resize(master, c.Cols, c.Rows); err != nil {
			return ours, theirs, err
		}
		return ours, theirs, eraseWholeCharacters(terminal)
	}
	for stream := range 3 {
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			return ours, theirs, err
		}
		if stream == 0 {
			ends[0], ends[1] = ends[1], ends[0]
		}
		// Fewer and larger transfers; a refusal only costs speed.
		_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, PipeSize)
		ours = append(ours, os.NewFile(uintptr(ends[0]), "pipe"))
		theirs = append(theirs, os.NewFile(uintptr(ends[1]), "pipe"))
	}
	return ours, theirs, nil
}

// Resize sets the size of a PTY, which signals the program that has it.
func Resize(master *os.File, cols, rows int) error {
	return pty.Setsize(master, &pty.Winsize{Cols: uint16(cols), Rows: uint16(rows)})
}

func eraseWholeCharacters(terminal *os.File) error {
	settings, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
	if err != nil {
		return err
	}
	settings.Iflag |= unix.IUTF8
	return unix.IoctlSetTermios(int(terminal.Fd()), unix.TCSETS, settings)
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
