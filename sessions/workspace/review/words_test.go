package review

import "testing"

func TestUnappliedNotice(t *testing.T) {
	for want, summary := range map[string]Summary{
		"": {Name: Main},
		"workspace main has 1 unapplied change; see `atelier diff`":                          {Name: Main, Changes: 1},
		"workspace a has 2 unapplied commits and 1 branch; see `atelier diff --workspace a`": {Name: "a", Commits: 2, Refs: Refs{Branches: 1}},
	} {
		if got := summary.UnappliedNotice(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
