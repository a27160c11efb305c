package guard

import (
	"fmt"
	"path"
	"strings"
)

// Caller is something that the host runs or obeys unasked: a hook, a command in git's settings, or
// a project file for which RunsOthers is true.
type Caller struct {
	// Name is its path, absolute or from the project, or else words such as "your core.fsmonitor".
	Name string
	// Folder is where it runs, absolute or from the project. A project file's follows from its name.
	Folder string
	Text   []byte
}

// The bounds on one call of Called.
const (
	// MaxScript is how much of a file is searched for calls. Only generated code is longer.
	MaxScript = 256 << 10
	// maxRunning is how often one file may be in a chain of calls.
	maxRunning = 2
	maxDepth   = 64
	maxSteps   = 50_000
	maxText    = 16 << 20
)

var errTooManyCalls = fmt.Errorf("hooks and scripts call each other more than %d deep, or come to more than %d steps or %d MiB",
	maxDepth, maxSteps, maxText>>20)

// Called finds the project's files that the callers run, directly or through others, and gives a
// reason for each. They need not exist yet. A path that ends in a slash stands for all in that folder.
//
// root is the project's absolute path with forward slashes. read takes a path in the project, and
// says that a folder does not exist. After an error the result is incomplete.
//
// Scripts are read and never run, so a path that is worked out at run time is found only if its
// folder or its end is written out.
func Called(root string, callers []Caller, read func(name string) (text []byte, exists bool)) (map[string]string, error) {
	t := &tracer{
		root: path.Join("/", root), read: read,
		called: map[string]string{}, files: map[string]*string{}, seen: map[string]bool{}, running: map[string]int{},
	}
	// CI comes last, so that a file that the host runs too has that as its reason.
	for _, inCI := range []bool{false, true} {
		for _, caller := range callers {
			if kind := callerKindOf(caller.Name); kind.inCI == inCI {
				t.start(caller, kind)
			}
		}
	}
	return t.called, t.err
}

// tracer is the state of one call of Called. Its paths are absolute, except the keys of its maps.
type tracer struct {
	root   string
	read   func(name string) ([]byte, bool)
	called map[string]string
	// files has what has been read, and nil for a file that does not exist.
	files map[string]*string
	// seen has what has been followed, which ends cycles.
	seen map[string]bool
	// running counts each file in the current chain of calls.
	running     map[string]int
	steps, text int
	err         error
}

// site is the place of a call. It is copied, so a change to it lasts as long as one call.
type site struct {
	*tracer
	// caller is the name of the Caller that all this began with, and home the folder that it runs in.
	caller, home string
	inCI         bool
	// file has the call, and folder is the current one. The folder may have an unknown part.
	file, folder string
	// via is the project file that has the call, unless that is the caller.
	via   string
	depth int
}

func (t *tracer) start(caller Caller, kind callerKind) {
	s := site{tracer: t, caller: caller.Name, inCI: kind.inCI, folder: t.root}
	s.file, s.home = s.absolute(caller.Name), s.absolute(caller.Folder)
	switch {
	case kind.follow != nil:
		s.home = s.absolute(homeOf(caller.Name))
	case strings.Contains(caller.Name, " ") && !strings.Contains(caller.Name, "/"):
		s.file = path.Join(s.home, ".git/hooks/hook")
	}
	s.folder = s.home
	text := plainText(caller.Text[:min(len(caller.Text), MaxScript)])
	if kind.follow == nil {
		kind.follow = site.followScript
	}
	kind.follow(s, text)
}

// spend counts a step over some bytes of text, and reports whether the search may go on.
func (s site) spend(bytes int) bool {
	s.steps++
	return s.spendText(bytes)
}

func (s site) spendText(bytes int) bool {
	s.text += bytes
	if s.depth > maxDepth || s.steps > maxSteps || s.text > maxText {
		s.err = errTooManyCalls
	}
	return s.err == nil
}

// isNew reports whether something is followed from this folder for the first time.
func (s site) isNew(what ...string) bool {
	key := fmt.Sprint(s.inCI, s.folder, what)
	if s.seen[key] || !s.spend(len(key)) {
		return false
	}
	s.seen[key] = true
	return true
}

// hold notes that a file is called, and reports whether it is one of the project's that counts.
func (s site) hold(file string) bool {
	name, inside := s.inProject(file)
	// CI exists to run the project's code and tests, and those stay ordinary.
	if !inside || s.inCI && isProduct(name) {
		return false
	}
	s.note(name)
	return true
}

func (s site) holdFolder(folder string) {
	name, inside := s.inProject(folder)
	if inside && !isProduct(name+"/") {
		s.note(name + "/")
	}
}

func (s site) note(name string) {
	switch {
	case s.called[name] != "":
	case s.via == "" || s.via == name:
		s.called[name] = s.caller + " calls it"
	default:
		s.called[name] = s.caller + " calls it, through " + s.via
	}
}

// textOf returns a project file's text. That of a binary file is empty.
func (s site) textOf(file string) (text string, exists bool) {
	name, inside := s.inProject(file)
	if !inside {
		return "", false
	}
	known, asked := s.files[name]
	if !asked && s.spend(0) {
		if data, exists := s.read(name); exists {
			known = new(plainText(data[:min(len(data), MaxScript)]))
		}
		s.files[name] = known
	}
	if known == nil || strings.Contains(*known, "\x00") {
		return "", known != nil
	}
	return *known, true
}

func (s site) exists(file string) bool {
	_, exists := s.textOf(file)
	return exists
}

// enter returns the site of the calls that are in a file.
func (s site) enter(file string) site {
	s.file = file
	s.via, _ = s.inProject(file)
	s.depth++
	return s
}

// call holds the file that a word names, and follows the calls in it.
func (s site) call(word string, follow func(site, string), arguments ...string) {
	for _, file := range s.locate(word) {
		if !s.hold(file) {
			continue
		}
		text, _ := s.textOf(file)
		// A script that calls itself may add an argument each time, and so always seem new.
		if text == "" || s.running[file] == maxRunning || !s.isNew(append([]string{file}, arguments...)...) || !s.spend(len(text)) {
			continue
		}
		s.running[file]++
		follow(s.enter(file), text)
		s.running[file]--
	}
}

// holdAll holds files in the current folder, and follows nothing in them.
func (s site) holdAll(words ...string) {
	for _, word := range words {
		for _, file := range s.locate(word) {
			s.hold(file)
		}
	}
}
