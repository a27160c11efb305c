package intent

import (
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"atelier/sessions/intent/protocol"
	"atelier/sessions/lazy"
)

// role is what an argument means to a tool.
type role int

const (
	other role = iota // it may be a file's contents, so only its name is kept
	command
	file
	patched // a file that a patch changes
	address
	search
	label
	task  // a prompt for a subagent
	keys  // input for a command that is running
	loose // a text in a script, which may be a command
)

// roles has the names that agents give their tools' arguments.
var roles = map[string]role{
	"command": command, "cmd": command, "commands": command,
	"file_path": file, "filePath": file, "path": file, "absolute_path": file, "notebook_path": file, "dir_path": file,
	"url": address, "pattern": search, "query": search,
	"description": label, "subagent_type": label, "agent_name": label, "skill": label,
	"prompt": task, "message": task, "objective": task, "task": task, "request": task,
	"chars": keys,
}

// maxValues bounds the arguments of each role that are kept, maxTasks a call's subagents, and maxSigns the bytes of its signs.
const maxValues, maxTasks, maxSigns = 32, 8, 32 << 10

// arguments are those of one call, by role.
type arguments struct {
	values map[role][]string
	// others are the names of those with no role.
	others []string
	// direct says that a command came as a list of words, which needs no shell.
	direct bool
}

var (
	patchHeader = lazy.Regexp(`(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$`)
	// scriptText matches a comment or a string of JavaScript, with the string's name if it has one.
	// One that is never closed matches too, or else the rest would be read anew for each later match.
	scriptText = lazy.Regexp(`(?s)//[^\n]*|/\*.*?(?:\*/|$)|(?:(\w+|"\w+"|'\w+')\s*:\s*)?("(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|` + "`(?:\\\\.|[^`\\\\])*`?)")
	plainName  = lazy.Regexp(`^[\w.-]{1,32}$`)
	anyURL     = lazy.Regexp(`https?://[^\s"'<>]+`)
	unescape   = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\\`, `\`, `\"`, `"`, `\'`, `'`, "\\`", "`", `\$`, `$`, `\/`, `/`)
)

func readArguments(made protocol.Call) arguments {
	a := arguments{values: map[role][]string{}}
	var members map[string]jsontext.Value
	switch {
	case protocol.Decode([]byte(made.Arguments), &members) == nil:
		for name, value := range members {
			a.addMember(name, value)
		}
		slices.Sort(a.others)
		for _, values := range a.values {
			slices.Sort(values)
		}
	case made.Name == "exec": // Codex's model writes a script that calls the tools
		a.addScript(made.Arguments)
	default:
		a.add(other, made.Arguments)
	}
	return a
}

func (a *arguments) addMember(name string, value jsontext.Value) {
	var text string
	var list []string
	switch {
	case protocol.Decode(value, &text) == nil:
		a.add(roles[name], text)
	case protocol.Decode(value, &list) != nil:
	case name == "command" && len(list) == 3 && isScriptFlag(list[1]):
		a.add(command, list[2])
	case name == "command":
		a.add(command, strings.Join(list, " "))
		a.direct = true
	default:
		for _, text := range list {
			a.add(roles[name], text)
		}
	}
	if roles[name] == other && plainName().MatchString(name) && len(a.others) < maxValues {
		a.others = append(a.others, name)
	}
}

func (a *arguments) addScript(script string) {
	const maxStrings, maxScript = 1024, 256 << 10
	for _, found := range scriptText().FindAllStringSubmatch(script[:min(len(script), maxScript)], maxStrings) {
		name, quoted := strings.Trim(found[1], `"'`), found[2]
		if len(quoted) < 2 {
			continue
		}
		var text string
		if protocol.Decode([]byte(quoted), &text) != nil {
			text = unescape.Replace(quoted[1 : len(quoted)-1])
		}
		if name == "" {
			a.add(loose, text)
		} else {
			a.add(roles[name], text)
		}
	}
}

func (a *arguments) add(r role, text string) {
	if r != patched && strings.Contains(text[:min(len(text), 64)], "*** Begin Patch") {
		for _, found := range patchHeader().FindAllStringSubmatch(text, maxValues) {
			a.add(patched, strings.TrimSpace(found[1]))
		}
	} else if r != other && text != "" && len(a.values[r]) < maxValues {
		a.values[r] = append(a.values[r], text)
	}
}

// signs are what a call's effects can be known by. They are only ever in memory.
type signs struct {
	// commands are as plainCommand has them. searches are the patterns that a search program would get.
	commands, searches []string
	// files are the paths that it names, and writes those that it is going to change.
	files, writes []string
	hosts, tasks  []string
	// isShell says that it runs a command, and types that it gives input to one that is running.
	// direct says that the command needs no shell.
	isShell, types, direct bool
}

var (
	writingTool  = lazy.Regexp(`(?i)write|edit|replace|patch|create|delete`)
	fetchingTool = lazy.Regexp(`(?i)fetch`)
)

// signs copies what it keeps, so that a large argument can be freed.
func (a arguments) signs(tool string) (s signs) {
	room := maxSigns
	keep := func(list *[]string, texts ...string) {
		for _, text := range texts {
			if text = text[:min(len(text), maxLooked)]; text != "" && len(*list) < maxValues && len(text) <= room {
				*list = append(*list, strings.Clone(text))
				room -= len(text)
			}
		}
	}
	s.isShell, s.types, s.direct = len(a.values[command]) > 0, len(a.values[keys]) > 0, a.direct
	for _, text := range slices.Concat(a.values[command], a.values[loose]) {
		text = text[:min(len(text), 2*maxLooked)]
		keep(&s.commands, plainCommand(text))
		keep(&s.writes, writtenBy(text)...)
	}
	keep(&s.searches, a.values[search]...)
	keep(&s.files, slices.Concat(a.values[file], a.values[patched])...)
	keep(&s.writes, a.values[patched]...)
	if writingTool().MatchString(tool) {
		keep(&s.writes, a.values[file]...)
	}
	addresses := a.values[address]
	for _, text := range a.values[task] {
		if fetchingTool().MatchString(tool) { // Gemini's takes its addresses in a prompt
			addresses = append(addresses, anyURL().FindAllString(text, maxValues)...)
		} else if len(s.tasks) < maxTasks && strings.Contains(strings.TrimSpace(text), " ") {
			keep(&s.tasks, strings.TrimSpace(text))
		}
	}
	for _, text := range addresses {
		if u, err := url.Parse(text); err == nil {
			keep(&s.hosts, strings.ToLower(u.Hostname()))
		}
	}
	return s
}
