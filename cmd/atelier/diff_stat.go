package main

import (
	"context"
	"fmt"
	"strings"

	"atelier/sessions/control"
	"atelier/sessions/workspace/review"
)

// printStat prints how many lines each change adds and removes.
func printStat(ctx context.Context, w *workspaceClient, r review.Review) error {
	patch, err := control.Patch.Call(ctx, w.dial, review.PatchRequest{Files: r.Files, ForPeople: true})
	w.release()
	if err != nil {
		return err
	}
	type stat struct {
		added, removed int
		binary         string
	}
	stats := make([]stat, len(r.Files))
	file := -1
	for _, line := range review.Lines(string(patch)) {
		switch {
		case line.Role == review.FileStart:
			file++
		case line.Role == review.Added:
			stats[file].added++
		case line.Role == review.Removed:
			stats[file].removed++
		case line.Role == review.About && strings.HasPrefix(line.Text, "Binary"):
			stats[file].binary = line.Text
		}
	}
	var table [][]string
	var total stat
	for i, s := range stats {
		change := r.Files[i]
		row := []string{change.Letter(), change.Name(), s.binary}
		if s.binary == "" {
			row[2] = fmt.Sprintf("+%d -%d", s.added, s.removed)
		}
		if obstacle, _ := change.Obstacle(); obstacle != "" {
			row = append(row, obstacle)
		}
		table = append(table, row)
		total.added += s.added
		total.removed += s.removed
	}
	printTable(table)
	fmt.Printf("%s, +%d -%d\n", review.Count(len(stats), "file"), total.added, total.removed)
	sayWhatIsApart(r)
	return nil
}
