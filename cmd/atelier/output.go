package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"atelier/sessions/escape"
)

// say writes a message of Atelier's own to stderr, with its control characters escaped.
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "atelier:", escape.Block(fmt.Sprintf(format, args...)))
}

// sayText is say for a text that needs no formatting.
func sayText(text string) { say("%s", text) }

func sayAll(texts []string) {
	for _, text := range texts {
		sayText(text)
	}
}

// printTable aligns rows of untrusted text.
func printTable(rows [][]string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = escape.Line(cell)
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush()
}

// printJSON also escapes the control characters beyond ASCII, which JSON allows and terminals obey.
func printJSON(value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var safe strings.Builder
	for _, r := range string(encoded) {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err = fmt.Println(safe.String())
	return err
}

// printJSONArray prints [] for an empty list, where printJSON would print null.
func printJSONArray[T any](list []T) error {
	return printJSON(append([]T{}, list...))
}

// createNew creates an output file. It never replaces a file, and never follows a link.
func createNew(file string, mode os.FileMode) (*os.File, error) {
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, os.ErrExist) {
		return nil, fmt.Errorf("%s exists; remove it, or name another file", file)
	}
	return out, err
}
