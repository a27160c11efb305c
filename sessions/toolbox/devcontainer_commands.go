package toolbox

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"atelier/guest/spec"
	"atelier/sessions/lazy"
)

// maxCommands bounds the text of the commands, which the user has to read.
const maxCommands = 8 << 10

var (
	variableReference = lazy.Regexp(`\$\{(\w+)(?::([^:}]*)(?::([^}]*))?)?\}`)
	needsRoot         = lazy.Regexp(`(^|[\s;&|(])(sudo\s|(apt|apt-get|apk|dnf|yum)\s+(-\S+\s+)*(install|add|update|upgrade)\b)`)

	errFromHost = errors.New("nothing of this computer's is filled in")
	errCommand  = errors.New("a command is text, or a list of words")
)

// addCommands takes the three set-up commands, in their order.
func (d devcontainer) addCommands() {
	var steps []string
	length := 0
	for _, property := range []string{"onCreateCommand", "updateContentCommand", "postCreateCommand"} {
		commands := map[string]any{"": d.get(property)}
		if named, isObject := d.get(property).(map[string]any); isObject {
			commands = named // the specification runs these side by side; here they take turns
		}
		for _, label := range slices.Sorted(maps.Keys(commands)) {
			if !asksFor(commands[label]) {
				continue
			}
			what := strings.TrimSpace(property + " " + label)
			step, err := d.command(commands[label])
			length += len(step)
			switch {
			case err != nil:
				d.omit(err.Error(), what)
			case length > maxCommands:
				d.omit(fmt.Sprintf("the commands may have %d KiB", maxCommands>>10), what)
			case d.lacksImage() && d.Setup != "":
				d.omit(forOtherImage, what) // it may well fail here, and stop every start
			default:
				steps = append(steps, step)
			}
		}
	}
	// An image may lack the tools of the usual install. That runs there only for a project in one language, with no commands.
	if d.Image != "" && (len(steps) > 0 || len(d.Registries) > 1) {
		d.Setup = ""
	}
	if d.Setup != "" {
		steps = slices.Insert(steps, 0, d.Setup)
	}
	d.Setup = strings.Join(steps, " && ")
}

// command returns one command for a shell. Text gets a shell of its own, and a list of words gets none.
func (d devcontainer) command(written any) (string, error) {
	var words []string
	for _, item := range listOf(written) {
		text, isText := item.(string)
		if !isText || strings.ContainsRune(text, 0) {
			return "", errCommand
		}
		word, err := d.substitute(text)
		if err != nil {
			return "", err
		}
		words = append(words, word)
	}
	line := strings.Join(words, " ")
	if needsRoot().MatchString(line) {
		return "", errors.New("it needs root")
	}
	if _, isText := written.(string); isText {
		return shellquote.Join("sh", "-c", variableReference().ReplaceAllStringFunc(line, forShell)), nil
	}
	if strings.Contains(line, "${containerEnv:") {
		return "", errors.New("${containerEnv:…} is filled in only in a command that is text")
	}
	// env keeps a word such as cd, exit or A=b from meaning anything to the shell that joins the commands.
	return "env " + shellquote.Join(words...), nil
}

// forShell turns a reference to a variable of the cage into the shell's own.
func forShell(text string) string {
	parts := variableReference().FindStringSubmatch(text)
	if parts[1] != "containerEnv" {
		return text
	}
	return "${" + parts[2] + "-" + parts[3] + "}"
}

// substitute fills in the specification's variables, but for those of the cage, which a start fills in.
// The host's environment is never read: a reference to it has its default, or fails.
func (d devcontainer) substitute(text string) (_ string, err error) {
	folder := filepath.Base(d.project.Root)
	fill := func(text string) string {
		parts := variableReference().FindStringSubmatch(text)
		switch parts[1] {
		case "containerWorkspaceFolder":
			return spec.Workspace
		case "localWorkspaceFolderBasename", "containerWorkspaceFolderBasename":
			if plainFolder().MatchString(folder) {
				return folder
			}
		case "localEnv", "env":
			if strings.Count(text, ":") > 1 {
				return parts[3]
			}
		case "localWorkspaceFolder", "devcontainerId":
		default:
			return text
		}
		err = errFromHost
		return ""
	}
	text = variableReference().ReplaceAllStringFunc(text, fill)
	if err != nil {
		return "", err
	}
	// Files also spell out where they expect the project and the home to be.
	text = movePath(text, `/workspaces/`+regexp.QuoteMeta(folder), spec.Workspace)
	if written, _ := d.get("workspaceFolder").(string); len(written) > 1 && len(written) < 200 && written[0] == '/' {
		text = movePath(text, regexp.QuoteMeta(strings.TrimSuffix(written, "/")), spec.Workspace)
	}
	return movePath(text, `/home/(?:vscode|node|codespace)`, spec.Home), nil
}

// movePath replaces a folder where it begins a path.
func movePath(text, pattern, to string) string {
	if !strings.Contains(text, "/") {
		return text
	}
	from, err := regexp.Compile(`(^|[\s"'=:])` + pattern + `($|[\s"'/:;&)])`)
	if err != nil {
		return text // a folder's name need not be UTF-8
	}
	return from.ReplaceAllString(text, "${1}"+to+"${2}")
}
