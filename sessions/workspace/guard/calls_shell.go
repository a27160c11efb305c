package guard

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"atelier/sessions/lazy"
)

// shell reads a script from top to bottom, taking every branch, and keeps track of the variables
// and the folder that paths are built from.
type shell struct {
	site
	variables map[string]string
	functions map[string]*syntax.Stmt
	arguments []string
	// output is what the last command printed, where that can be known.
	output string
}

func (s site) newShell(arguments ...string) *shell {
	variables := map[string]string{"0": s.file}
	for name := range strings.FieldsSeq("CLAUDE_PROJECT_DIR GEMINI_PROJECT_DIR workspaceFolder localWorkspaceFolder") {
		variables[name] = s.home
	}
	return &shell{site: s, variables: variables, functions: map[string]*syntax.Stmt{}, arguments: arguments}
}

// templateHole matches what CI and task runners fill in before a shell sees the command.
var templateHole = lazy.Regexp(`\$?\{\{[^\n]*?\}\}`)

// followCommand follows a command line from a file of settings.
func (s site) followCommand(line string) {
	if strings.Contains(line, "{{") {
		line = templateHole().ReplaceAllLiteralString(line, "${unknown}")
	}
	s.depth++
	s.newShell().run(line)
}

func (s site) followShell(text string) { s.newShell().run(text) }

func (sh *shell) run(text string) {
	if !sh.spend(len(text)) {
		return
	}
	parser := syntax.NewParser()
	if file, err := parser.Parse(strings.NewReader(text), ""); err == nil {
		sh.walk(file)
		return
	}
	// The plain commands of other shells, such as zsh, fish and PowerShell, look the same.
	for line := range strings.Lines(text) {
		if file, err := parser.Parse(strings.NewReader(line), ""); err == nil {
			sh.walk(file)
		}
	}
}

func (sh *shell) walk(node syntax.Node) {
	sh.depth++
	defer func() { sh.depth-- }()
	if !sh.spend(0) {
		return
	}
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			sh.callExpr(node)
		case *syntax.Assign:
			sh.assign(node)
		case *syntax.Word:
			sh.expand(node) // for the commands in it
		case *syntax.Subshell:
			sh.subshell(node.Stmts)
		case *syntax.FuncDecl:
			sh.declare(node)
		case *syntax.ForClause:
			return !sh.loop(node)
		default:
			return sh.err == nil
		}
		return false
	})
}

func (sh *shell) assign(a *syntax.Assign) {
	value := sh.expand(a.Value)
	if a.Array != nil {
		var items []string
		for _, item := range a.Array.Elems {
			items = append(items, sh.expand(item.Value))
		}
		value = strings.Join(items, fieldBreak)
	} else {
		value = strings.ReplaceAll(value, fieldBreak, " ")
	}
	if a.Name == nil || a.Naked {
		return
	}
	if a.Append {
		value = sh.variables[a.Name.Value] + fieldBreak + value
	}
	sh.variables[a.Name.Value] = bounded(value)
}

// subshell returns what its statements print.
func (sh *shell) subshell(statements []*syntax.Stmt) string {
	if !sh.spend(len(sh.variables) * 64) {
		return unknown
	}
	inner := *sh
	inner.variables = maps.Clone(sh.variables)
	inner.output = unknown
	for _, statement := range statements {
		inner.walk(statement)
	}
	return inner.output
}

// declare reads a function's body at once, since a trap or a variable may be what calls it.
func (sh *shell) declare(f *syntax.FuncDecl) {
	if f.Name == nil || f.Body == nil {
		return
	}
	inner := *sh
	inner.arguments = []string{unknown}
	inner.subshell([]*syntax.Stmt{f.Body})
	sh.functions[f.Name.Value] = f.Body
}

// maxItems is how many of a loop's items are tried.
const maxItems = 16

// loop reads a loop over words once for each, and reports whether it was one.
func (sh *shell) loop(f *syntax.ForClause) bool {
	over, overWords := f.Loop.(*syntax.WordIter)
	if !overWords {
		return false
	}
	items := sh.fields(over.Items)
	if len(items) == 0 || len(items) > maxItems {
		items = []string{unknown}
	}
	start := sh.folder
	for _, item := range items {
		sh.variables[over.Name.Value] = item
		sh.folder = start
		for _, statement := range f.Do {
			sh.walk(statement)
		}
	}
	return true
}

func (sh *shell) callExpr(call *syntax.CallExpr) {
	for _, a := range call.Assigns {
		sh.assign(a)
	}
	argv := sh.fields(call.Args)
	if len(argv) == 0 || !sh.spend(len(argv)) {
		return
	}
	sh.output = unknown
	if body := sh.functions[argv[0]]; body != nil {
		sh.callFunction(argv, body)
	} else if !sh.builtin(argv[0], argv[1:]) {
		sh.output = sh.printed(argv)
		sh.command(argv)
	}
}

func (sh *shell) callFunction(argv []string, body *syntax.Stmt) {
	outer := sh.arguments
	sh.arguments = argv[1:]
	// Without its own name, a function that calls itself comes to an end.
	delete(sh.functions, argv[0])
	if sh.isNew(append([]string{sh.file}, argv...)...) {
		sh.walk(body)
	}
	sh.functions[argv[0]], sh.arguments = body, outer
}

// builtin does what changes the shell itself, and reports whether the command was such.
func (sh *shell) builtin(name string, args []string) bool {
	operands := operands(args, "")
	switch name {
	case "cd", "pushd":
		sh.variables["OLDPWD"] = sh.folder
		sh.site = sh.in(first(operands))
		if slices.Equal(args, []string{"-"}) {
			sh.folder = unknown
		}
	case "popd":
		sh.folder = unknown
	case "shift":
		count, err := strconv.Atoi(first(operands))
		if err != nil {
			count = 1
		}
		sh.arguments = sh.arguments[min(max(count, 0), len(sh.arguments)):]
	case ".", "source":
		sh.source(first(operands))
	case "eval":
		sh.evaluate(strings.Join(args, " "))
	case "trap":
		sh.evaluate(first(operands))
	default:
		return false
	}
	return true
}

func (sh *shell) evaluate(text string) {
	if sh.isNew(sh.file, text) {
		sh.run(strings.ReplaceAll(text, unknown, "${unknown}"))
	}
}

// source reads a file in this shell, so that its variables and functions last.
func (sh *shell) source(word string) {
	// Each script that sources a library needs what the library sets, so $0 is part of what is new.
	sh.call(word, func(inside site, text string) {
		outside := sh.site
		sh.site = inside
		sh.run(text)
		outside.folder = sh.folder
		sh.site = outside
	}, "source", sh.variables["0"])
}

// printed knows the output of the commands by which scripts find their way.
func (sh *shell) printed(argv []string) string {
	operand := first(operands(argv[1:], ""))
	switch program := path.Base(argv[0]); {
	case program == "pwd":
		return sh.folder
	case program == "dirname" && strings.Contains(operand, unknown) && !strings.Contains(operand, "/"):
		return unknown
	case program == "dirname":
		return path.Dir(operand)
	case listed("realpath readlink greadlink", program):
		return sh.absolute(operand)
	case listed("echo which command", program):
		return operand
	case program == "git" && slices.Contains(argv, "--show-toplevel"):
		return sh.top()
	case program == "git" && (slices.Contains(argv, "--git-dir") || slices.Contains(argv, "--git-common-dir")):
		return sh.top() + "/.git"
	}
	return unknown
}

// top is the top of the repository. Git runs a hook there; a project file may lie further down.
func (s site) top() string {
	if RunsOthers(s.caller) && !strings.Contains(s.caller, ".husky/") {
		return s.root
	}
	return s.home
}
