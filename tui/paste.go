package tui

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"
	"github.com/kballard/go-shellquote"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// maxDrop is the longest paste that may be a list of dropped files.
const maxDrop = 16 << 10

// hostFile is something of the user's that is to be copied into a cage.
type hostFile struct {
	label, name string
	size        int64
	open        func() (io.ReadCloser, error)
}

func (a *app) paste(text string) tea.Cmd {
	if input := a.activeInput(); input != nil {
		input.paste(text)
		return nil
	}
	a.prefixed = false
	if a.slot.scrollsByMouse() {
		a.slot.scroll = nil
	}
	switch {
	case !a.typing():
		return a.refuse("Nothing here takes a paste")
	case len(text) > control.MaxPaste:
		return a.refuse("That paste is over " + humanize.IBytes(control.MaxPaste) + "; save it as a file and drop that here")
	case a.Watch: // a visitor's paste must not name this machine's files or clipboard
	case text == "": // what a terminal sends when the clipboard holds no text
		return a.pasteImage()
	default:
		if files := droppedFiles(text); files != nil {
			return a.askPut(files, text)
		}
		if folder := droppedFolder(text); folder != "" && a.Grantable != nil {
			return a.askDroppedFolder(folder, text)
		}
	}
	a.slot.send(control.Input{Paste: []byte(text)})
	return nil
}

// dropped returns what a paste names, if it is nothing but the full paths of things of one type.
// Terminals write a dropped file bare, quoted for a shell, or as a URL.
func dropped(text string, kind fs.FileMode) []hostFile {
	text = strings.TrimSpace(text)
	if len(text) > maxDrop {
		return nil
	}
	lines := strings.FieldsFunc(text, isLineBreak)
	if files := filesAt(lines, kind); files != nil {
		return files
	}
	words, err := shellquote.Split(text)
	if err != nil {
		return nil
	}
	return filesAt(words, kind)
}

func droppedFiles(text string) []hostFile { return dropped(text, 0) }

// droppedFolder returns the one folder that a paste names, or "".
func droppedFolder(text string) string {
	if folders := dropped(text, fs.ModeDir); len(folders) == 1 {
		return folders[0].label
	}
	return ""
}

func filesAt(paths []string, kind fs.FileMode) (files []hostFile) {
	for _, path := range paths {
		path = strings.Trim(path, `"`)
		if link, err := url.Parse(path); err == nil && link.Scheme == "file" {
			path = link.Path
		}
		// To look at a network path on Windows is to contact its server.
		if !filepath.IsAbs(path) || len(filepath.VolumeName(path)) > len("C:") {
			return nil
		}
		target, err := filepath.EvalSymlinks(path) // the question names what would really be copied
		if err != nil {
			return nil
		}
		info, err := os.Stat(target)
		if err != nil || info.Mode().Type() != kind {
			return nil
		}
		open := func() (io.ReadCloser, error) { return os.Open(target) }
		files = append(files, hostFile{label: target, name: filepath.Base(path), size: info.Size(), open: open})
	}
	return files
}

// pasteLater returns a function that pastes into the session that is on show now.
func (a *app) pasteLater() func(text string) tea.Cmd {
	s := a.slot
	session := s.session
	return func(text string) tea.Cmd {
		if s.session != session {
			return a.refuse("The session is no longer on show. Not pasted: " + text)
		}
		s.send(control.Input{Paste: []byte(text)})
		return nil
	}
}

// askPut offers to copy files into the cage, or to paste the text that named them.
func (a *app) askPut(files []hostFile, text string) tea.Cmd {
	session, paste := a.slot.session, a.pasteLater()
	var lines []string
	for _, file := range files {
		lines = append(lines, a.theme.bold.Render(escape.Line(file.label))+"  "+a.theme.dim.Render(humanize.Bytes(uint64(file.size))))
	}
	choices := []binding{{keys: "y", hint: "copy in", help: "Copy it in, where the session can read it, and paste its path there", run: func() tea.Cmd {
		return background(func() (string, error) { return a.put(session, files) }, orFail(a, paste))
	}}}
	if text != "" {
		choices = append(choices, binding{keys: "t", hint: "as text", help: "Paste the text alone", run: with(paste, text)})
	}
	return a.ask("Copy from this machine into the cage?", lines, choices...)
}

// put copies files into a session's cage, and returns their paths there, as a terminal would paste them.
func (a *app) put(session string, files []hostFile) (string, error) {
	var paths []string
	for _, file := range files {
		if file.size > control.MaxPastedFile {
			return "", fmt.Errorf("%s is over %s; put it in the project folder instead", file.name, humanize.Bytes(control.MaxPastedFile))
		}
		content, err := file.open()
		if err != nil {
			return "", err
		}
		path, err := control.SendFile(a.ctx, a.Client, session, file.name, content)
		err = errors.Join(err, content.Close())
		if err != nil {
			return "", fmt.Errorf("copy %s into the cage: %w", file.name, err)
		}
		paths = append(paths, path)
	}
	return shellquote.Join(paths...), nil
}

func (a *app) pasteImage() tea.Cmd {
	offer := func(image []byte) tea.Cmd {
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(image)), nil }
		file := hostFile{label: "The image on the clipboard", name: "image.png", size: int64(len(image)), open: open}
		return a.askPut([]hostFile{file}, "")
	}
	return background(func() ([]byte, error) { return clipboardImage(a.ctx) }, orFail(a, offer))
}
