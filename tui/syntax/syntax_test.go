package syntax

import (
	"fmt"
	"testing"
)

func TestKinds(t *testing.T) {
	for _, c := range []struct {
		file  string
		lines []string
		want  string
	}{
		{"a/b.go", []string{`var é = "x"`, "/* a", "b */ 12"}, "[[1 1 1 0 0 0 0 0 0 4 4 4] [6 6 6 6] [6 6 6 6 0 5 5]]"},
		{"b.py", []string{"if 1:"}, "[[1 1 0 5 0]]"},
		{"b.unknown", []string{"if"}, "[[0 0]]"},
	} {
		if got := fmt.Sprint(Kinds(c.file, c.lines)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.file, got, c.want)
		}
	}
}

func TestEveryLexerLoads(t *testing.T) {
	for _, lexer := range registry().Lexers {
		if _, err := lexer.Tokenise(nil, "x"); err != nil {
			t.Errorf("%s: %v", lexer.Config().Name, err)
		}
	}
}

func TestChangedWords(t *testing.T) {
	for lines, want := range map[[2]string]string{
		{"limit := low + 1", "limit := higher + 1"}: "[{9 12}] [{9 15}]",
		{"something quite else", "return nil"}:      "[] []",
	} {
		if got := fmt.Sprint(ChangedWords(lines[0], lines[1])); got != want {
			t.Errorf("%q: got %s, want %s", lines, got, want)
		}
	}
}
