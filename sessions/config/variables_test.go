package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestMistakesInVariables(t *testing.T) {
	p := newProject(t)
	for text, want := range map[string]string{
		`env = ["A=b"]`:                               ":1: env must be a table",
		"[env]\nA = 'b'\nsetup = 'make'":              ":3: env has the setting setup in it",
		"[env]\nA = 'b'\nVERSION = 3.10":              ":3: env needs the value of VERSION as text in quotes",
		"[env]\nA.b = 'c'":                            "env needs the value of A as text",
		"[env]\n'A=hidden' = 'c'":                     `"A" is no variable's name`,
		`env = {A = "\u0000"}`:                        "no zero byte",
		"env.A = '" + strings.Repeat("a", 5000) + "'": "at most 4 KiB",
	} {
		write(t, p.File(), text)
		if _, err := p.Load(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestVariablesOfBothFilesAreCombined(t *testing.T) {
	p := newProject(t)
	write(t, p.Dirs.SettingsFile(), "[env]\nA = 'user'\nB = 'user'")
	write(t, p.File(), "[env]")
	if must(p.Load()).Untrusted != nil {
		t.Error("an empty table has to be accepted")
	}
	write(t, p.File(), "\ufeff[ENV]\r\nB = true\r\nb = 2\r\n")
	must(0, p.Accept(must(p.Load()).Untrusted.Digest))
	must(0, p.Grant("writable", "/opt/a"))
	c := must(p.Load())
	if got := fmt.Sprint(c.Env.Pairs(), c.User.Env.Pairs()); got != "[A=user B=true b=2] [A=user B=user]" {
		t.Error(got)
	}
}
