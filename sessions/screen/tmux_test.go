//go:build linux

package screen

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// tmux is a server of the test's own, with no configuration but for its history.
type tmux struct {
	testing.TB
	dir   string
	count int
}

func startTmux(t testing.TB) *tmux {
	if testing.Short() {
		t.Skip("starts tmux")
	}
	if _, err := exec.LookPath("tmux"); err != nil {
		t.Fatal("this test compares with tmux; `make test` installs it")
	}
	dir, err := os.MkdirTemp("", "tmux") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	server := &tmux{TB: t, dir: dir}
	t.Cleanup(func() { server.run("kill-server"); _ = os.RemoveAll(dir) })
	server.run("start-server", ";", "set", "-g", "exit-empty", "off", ";", "set", "-g", "status", "off", ";",
		"set", "-g", "history-limit", fmt.Sprint(MaxHistory), ";", "set", "-g", "default-shell", "/bin/sh")
	return server
}

func (m *tmux) run(args ...string) string {
	command := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(m.dir, "socket")}, args...)...)
	command.Env = append(os.Environ(), "LC_ALL=C.UTF-8")
	out, err := command.CombinedOutput()
	if err != nil {
		m.Fatalf("tmux %v: %v: %s", args, err, out)
	}
	return string(out)
}

func (m *tmux) save(output []byte) (path string) {
	m.count++
	path = filepath.Join(m.dir, fmt.Sprint(m.count))
	if err := os.WriteFile(path, output, 0o600); err != nil {
		m.Fatal(err)
	}
	return path
}

// play prints a file in a new session, waits until tmux has taken it all in, and runs then.
// The sign is tmux's answer to a last query, one that no recording makes.
func (m *tmux) play(path string, cols, rows int, then ...string) string {
	const script = `stty raw -echo; cat "$0"; printf '\033[5n'; ` +
		`until [[ $x == *'[0' ]]; do IFS= read -r -d n x; done; tmux wait-for -S played; exec sleep 600`
	return m.run(append(append([]string{"new-session", "-d", "-x", fmt.Sprint(cols), "-y", fmt.Sprint(rows), "bash", "-c", script, path, ";",
		"wait-for", "played", ";"}, then...), ";", "kill-session")...)
}

// check plays output in tmux and in a Screen, and returns the first difference.
func (m *tmux) check(output []byte, cols, rows int) string {
	// A capture ends each row at its last character. One more in the last column shows the
	// colour of what was erased before it.
	edged := append(slices.Clone(output), "\x1b[?6l\x1b[m"...)
	for y := range rows {
		edged = fmt.Appendf(edged, "\x1b[%d;%dH|", y+1, cols)
	}
	return cmp.Or(m.checkText(output, cols, rows), m.checkText(edged, cols, rows))
}

func (m *tmux) checkText(output []byte, cols, rows int) string {
	report := m.play(m.save(output), cols, rows, "display", "-p", "#{cursor_x} #{cursor_y} #{cursor_flag} #{alternate_on}", ";", "capture-pane", "-p", "-e", "-N")
	state, capture, _ := strings.Cut(report, "\n")
	theirs := New(cols, rows, io.Discard)
	theirs.graphics[1] = true // a capture shifts out for line drawing
	_, _ = io.WriteString(theirs, strings.ReplaceAll(strings.TrimSuffix(capture, "\n"), "\n", "\r\n"))

	ours := written(cols, rows, string(output))
	ours.Release()
	bit := map[bool]int{true: 1}
	if got := fmt.Sprint(ours.x, ours.y, bit[ours.modes.has(cursorVisible)], bit[ours.hidden != nil]); got != state {
		return fmt.Sprintf("column, row, cursor and alternate screen are %s, and in tmux %s", got, state)
	}
	return compare(trimmed(ours), trimmed(theirs))
}

func trimmed(s *Screen) (lines []Line) {
	for _, line := range s.Frame().Lines {
		cells := line.Cells()
		for len(cells) > 0 && cells[len(cells)-1].Text == " " {
			cells = cells[:len(cells)-1]
		}
		lines = append(lines, packCells(cells, false))
	}
	return lines
}

func TestRandomStreamsMatchTmux(t *testing.T) {
	server := startTmux(t)
	for seed := range uint64(150) {
		stream := randomStream(rand.New(rand.NewPCG(seed, 0)), 200, 20, 6)
		if difference := server.check(stream, 20, 6); difference != "" {
			t.Errorf("seed %d: %s", seed, difference)
		}
	}
}

// The recordings are of real programs in a cage at 80x24; `make recordings` makes them. Each is
// compared at several points along the way.
func TestRecordingsMatchTmux(t *testing.T) {
	server := startTmux(t)
	names, _ := filepath.Glob(filepath.Join("testdata", "*.out"))
	if len(names) == 0 {
		t.Fatal("there are no recordings")
	}
	for _, name := range names {
		recording, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		const points = 12
		for point := 1; point <= points; point++ {
			end := len(recording) * point / points
			for end < len(recording) && !strings.HasPrefix(string(recording[end:]), "\x1b[") {
				end++
			}
			if difference := server.check(recording[:end], 80, 24); difference != "" {
				t.Errorf("%s, after %d bytes: %s", name, end, difference)
			}
		}
	}
}
