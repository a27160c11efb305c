package control

import (
	"strings"
	"testing"
)

func TestNamesAreWordsThatEveryCommandCanTake(t *testing.T) {
	for text, want := range map[string]string{
		"login": "login", "  Fix the  login\r\n": "Fix-the-login", "größe_2": "größe_2", "12-b": "12-b",
		"": "", "12": "", "-x": "", "a:b": "", "a/b": "", "v1.2": "", "a\x1b[2J": "", strings.Repeat("a", 41): "",
	} {
		if got, err := CheckName(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q and %v, want %q", text, got, err, want)
		}
	}
}

func TestATaskGivesAName(t *testing.T) {
	for task, want := range map[string]string{
		"Please fix the flaky login test": "fix-flaky-login", "use sk_0123456789abcdefghij now": "use-sk-now", "12 !": "", "can you": "", "": "",
	} {
		if got := NameOfTask(task); got != want {
			t.Errorf("%q gives %q, want %q", task, got, want)
		}
	}
}

func TestAWordMeansTheSessionsThatRunFirst(t *testing.T) {
	state := State{Sessions: []Session{
		{ID: "1", Name: "login", Program: "claude", State: Exited}, {ID: "2", Name: "login", Program: "claude"},
		{ID: "3", Name: "docs", Program: "claude"}, {ID: "4", Name: "old", Program: "codex", State: Exited},
	}}
	for word, want := range map[string]string{"LOGIN": "2", "claude": "23", "codex": "4", "none": ""} {
		got := ""
		for _, s := range state.Named(word) {
			got += s.ID
		}
		if got != want {
			t.Errorf("%q means %q, want %q", word, got, want)
		}
	}
}
