package sessions

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// order lists the files so that each uses only those after it. docs/architecture.md has the same list.
var order = []string{"serve.go", "api.go", "detached.go", "interrupted.go", "calls.go", "pipes.go", "copy.go", "grants.go", "service.go", "start.go", "run.go", "names.go", "workstation.go", "table.go", "session.go", "options.go"}

func TestEachFileUsesOnlyThoseAfterIt(t *testing.T) {
	names, _ := filepath.Glob("*.go")
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(positions, name, nil, 0)
		if err != nil || !slices.Contains(order, name) {
			t.Fatalf("%s has no place in the order: %v", name, err)
		}
		files = append(files, file)
	}
	// With no importer, what other packages declare stays unknown. Uses of this one's own are still found.
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
	checked, _ := (&types.Config{Error: func(error) {}}).Check("sessions", positions, files, info)
	across := 0
	for use, used := range info.Uses {
		from, to := positions.Position(use.Pos()), positions.Position(used.Pos())
		if used.Pkg() != checked || from.Filename == to.Filename {
			continue
		}
		across++
		if slices.Index(order, to.Filename) < slices.Index(order, from.Filename) {
			t.Errorf("%s uses %s of %s", from, use.Name, to.Filename)
		}
	}
	if across < 100 {
		t.Errorf("only %d uses across files were found", across)
	}
}
