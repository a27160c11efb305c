package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/anmitsu/go-shlex"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md")

func sessionFlagSet() *pflag.FlagSet {
	set := pflag.NewFlagSet("session", pflag.ContinueOnError)
	new(sessionFlags).addTo(set)
	return set
}

// isSessionFlag compares the help too, since some commands have a flag of their own with the same name.
func isSessionFlag(f *pflag.Flag) bool {
	shared := sessionFlagSet().Lookup(f.Name)
	return shared != nil && shared.Usage == f.Usage
}

const referenceHead = "# Commands\n\n" +
	"`atelier` opens the TUI with a shell, `atelier AGENT` with an agent and `atelier -- COMMAND` with any\n" +
	"command. `-C FOLDER` picks the project, and `ATELIER_HOME` moves all that Atelier stores. `--help`\n" +
	"says more on each command, and [Keys](keys.md) lists the TUI's.\n\n" +
	"This page comes from the program: `go test ./cmd/atelier -update` rewrites it.\n"

var cell = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`)

func flagName(f *pflag.Flag) string {
	value, _ := pflag.UnquoteUsage(f)
	return "`" + strings.ReplaceAll(strings.TrimSpace("--"+f.Name+" "+value), "|", `\|`) + "`"
}

func tabulate(page *strings.Builder, command *cobra.Command) {
	var flags []string
	command.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden && f.Name != "help" && !isSessionFlag(f) {
			flags = append(flags, flagName(f))
		}
	})
	use := strings.TrimPrefix(command.Parent().CommandPath()+" "+command.Use, "atelier ")
	fmt.Fprintf(page, "| `%s` | %s | %s |\n", strings.ReplaceAll(use, "|", `\|`), cell.Replace(command.Short), strings.Join(flags, " "))
	for _, sub := range command.Commands() {
		if sub.IsAvailableCommand() {
			tabulate(page, sub)
		}
	}
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	root := newCommandLine()
	var page strings.Builder
	page.WriteString(referenceHead)
	for _, group := range root.Groups() {
		fmt.Fprintf(&page, "\n## %s\n\n| Command | Does | Flags |\n|---|---|---|\n", strings.TrimSuffix(group.Title, ":"))
		for _, command := range root.Commands() {
			if command.GroupID == group.ID && command.IsAvailableCommand() {
				tabulate(&page, command)
			}
		}
	}
	page.WriteString("\n## Session flags\n\nEach command that opens a session takes these. They last for that session.\n\n| Flag | Does |\n|---|---|\n")
	sessionFlagSet().VisitAll(func(f *pflag.Flag) {
		if _, usage := pflag.UnquoteUsage(f); !f.Hidden {
			fmt.Fprintf(&page, "| %s | %s |\n", flagName(f), cell.Replace(usage))
		}
	})
	const path = "../../docs/commands.md"
	if *update {
		if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if written, _ := os.ReadFile(path); strings.ReplaceAll(string(written), "\r", "") != page.String() {
		t.Error("docs/commands.md is out of date; run `go test ./cmd/atelier -update`")
	}
}

// The e2e tests run the manual's other examples. These need a terminal, an account or the network.
func TestExamplesThatCannotRunStillParse(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	var examples []string
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		examples = append(examples, regexp.MustCompile("(?s)```sh\n.*?```").FindAllString(string(text), -1)...)
	}
	root := newCommandLine()
	for _, command := range append(root.Commands(), root) {
		examples = append(examples, command.Example)
	}
	// A command ends at a comment, a pipe, a redirection or the gap before its description.
	lines := regexp.MustCompile(`(?m)^ *atelier\b(.*?)(?:  | [#|>]|$)`).FindAllStringSubmatch(strings.Join(examples, "\n"), -1)
	for _, line := range lines {
		if err := parse(line[1]); err != nil {
			t.Errorf("atelier%s: %v", line[1], err)
		}
	}
	if len(lines) < 20 || parse("run --no-such-flag") == nil || parse("no-such-command") == nil {
		t.Errorf("%d examples were found, or a wrong one parses", len(lines))
	}
}

func parse(line string) error {
	words, err := shlex.Split(line, true)
	if err != nil {
		return err
	}
	command, rest, err := newCommandLine().Find(words)
	if err != nil {
		return err
	}
	if err := command.ParseFlags(rest); err != nil {
		return err
	}
	return command.ValidateArgs(command.Flags().Args())
}

func TestAMistakeSaysWhatToTypeInstead(t *testing.T) {
	t.Setenv("ATELIER_HOME", t.TempDir())
	for line, want := range map[string]string{
		"workspace remove": "`atelier workspace remove NAME", "ls extra": "`atelier ls", "dif": "`atelier diff`", "claud": "`atelier claude`",
	} {
		if err := parse(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("atelier %s: %v", line, err)
		}
	}
}
