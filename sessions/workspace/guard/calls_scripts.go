package guard

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

const (
	shells = "sh bash zsh dash ksh ash fish"
	// otherLanguages are the extensions of scripts that no shell could read.
	otherLanguages = ".js .mjs .cjs .ts .mts .cts .py .rb .pl .php .lua .go .exs"
)

// runFile follows a file that is run as a program.
func (s site) runFile(word string, args []string) {
	s.call(word, func(inside site, text string) { inside.runScript(text, args) }, args...)
}

func (s site) followScript(text string) { s.runScript(text, nil) }

func (s site) runScript(text string, args []string) {
	if isShellScript(s.file, text) {
		s.newShell(args...).run(text)
	} else {
		s.followImports(text)
	}
}

func isShellScript(file, text string) bool {
	line, _, _ := strings.Cut(text, "\n")
	if !strings.HasPrefix(line, "#!") {
		return !listed(otherLanguages, path.Ext(file))
	}
	return slices.ContainsFunc(strings.Fields(line[2:]), func(word string) bool { return listed(shells+" nix-shell pwsh", path.Base(word)) })
}

// interpreter follows the programs that run the script which they are given.
func (s site) interpreter(program string, args []string) {
	program = strings.TrimRight(program, "0123456789.")
	switch {
	case listed(shells, program):
		s.shellCommand(args)
	case listed("python pypy py", program):
		s.python(args)
	case listed("node nodejs tsx ts-node jiti zx esno vite-node babel-node", program):
		s.node(args)
	case listed("deno bun", program):
		rest := operands(args, "")
		if first(rest) == "run" {
			rest = operands(rest[1:], "")
		}
		if listed(otherLanguages, path.Ext(first(rest))) {
			s.call(rest[0], site.followImports)
		}
	case listed("ruby perl php lua elixir Rscript", program):
		rest := operands(args, "-I -r")
		if !hasFlag(args[:len(args)-len(rest)], "eEcl") {
			s.call(first(rest), site.followImports)
		}
	case listed("pwsh powershell", program):
		for _, arg := range args {
			if strings.HasSuffix(arg, ".ps1") {
				s.call(arg, site.followShell)
			}
		}
	}
}

// hasFlag reports whether one of some letters is among short flags such as -ec.
func hasFlag(flags []string, letters string) bool {
	return slices.ContainsFunc(flags, func(flag string) bool {
		return strings.HasPrefix(flag, "-") && !strings.HasPrefix(flag, "--") && strings.ContainsAny(flag, letters)
	})
}

func (s site) shellCommand(args []string) {
	rest := operands(args, "-o -eo -euo -euxo -O")
	flags := args[:len(args)-len(rest)]
	switch {
	case len(rest) == 0, hasFlag(flags, "ns"): // -n only checks the syntax, and -s reads stdin
	case hasFlag(flags, "c"):
		s.newShell(rest[min(2, len(rest)):]...).evaluate(rest[0])
	default:
		s.call(rest[0], func(inside site, text string) { inside.newShell(rest[1:]...).run(text) }, rest[1:]...)
	}
}

func (s site) python(args []string) {
	rest := operands(args, "-W -X")
	for _, flag := range args[:len(args)-len(rest)] {
		if module, isModule := strings.CutPrefix(flag, "-m"); isModule {
			s.pythonModule(cmp.Or(module, first(rest)))
			return
		}
		if flag == "-c" || flag == "-" {
			return
		}
	}
	s.call(first(rest), site.followImports)
}

// pythonModule holds a module even if it is an installed one, as Python looks in the current folder first.
func (s site) pythonModule(module string) {
	parts := strings.Split(module, ".")
	// In CI that is how the project itself and its tests are run.
	if strings.Contains(module, unknown) || s.inCI && !listed(toolFolders, parts[0]) {
		return
	}
	for i := range parts {
		s.holdAll(path.Join(parts[:i+1]...) + "/__init__.py")
	}
	for _, end := range []string{".py", "/__main__.py"} {
		s.call(path.Join(parts...)+end, site.followImports)
	}
}

func (s site) node(args []string) {
	const loaders = "-r --require --import --loader"
	rest := operands(args, loaders+" --env-file --tsconfig --project -P")
	flags := args[:len(args)-len(rest)]
	for _, module := range flagValues(flags, loaders) {
		if strings.HasPrefix(module, ".") {
			s.nodeModule(s.absolute(module))
		}
	}
	switch {
	case slices.ContainsFunc(flags, func(flag string) bool { return listed("-e --eval -p --print -c --check --test", flag) }):
	case slices.Contains(flags, "--run"):
		if !s.inCI {
			s.packageScript(first(rest), nil)
		}
	case path.Ext(first(rest)) == "" && !s.isWild(s.absolute(first(rest))):
		s.nodeModule(s.absolute(rest[0]))
	default:
		s.call(first(rest), site.followImports)
	}
}

// nodeModule tries the endings that Node and TypeScript add to a name.
func (s site) nodeModule(file string) {
	s.call(file, site.followImports)
	stem := strings.TrimSuffix(file, ".js")
	for end := range strings.FieldsSeq(".js .ts .mjs .cjs .mts /index.js /index.ts") {
		if !s.exists(file) && s.exists(stem+end) {
			s.call(stem+end, site.followImports)
		}
	}
}
