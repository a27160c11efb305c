package patch

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const contextLines = 3

// comparison is two texts and their differences, grouped into hunks.
type comparison struct {
	old, now []string
	hunks    [][]lcs.Diff
}

func linesOf(text []byte) []string {
	return slices.AppendSeq(make([]string, 0, bytes.Count(text, []byte("\n"))+1), strings.Lines(string(text)))
}

func compare(old, now []byte) comparison {
	c, end := comparison{old: linesOf(old), now: linesOf(now)}, 0
	for i, diff := range c.differences() {
		if i == 0 || diff.Start-end > 2*contextLines {
			c.hunks = append(c.hunks, nil)
		}
		c.hunks[len(c.hunks)-1] = append(c.hunks[len(c.hunks)-1], diff)
		end = diff.End
	}
	return c
}

// differences splits the texts at lines that each has once, in the same order. The library gives
// up on a stretch with more than a hundred edits, and shows it as one replacement.
func (c comparison) differences() (diffs []lcs.Diff) {
	i, j := 0, 0
	for _, anchor := range append(c.anchors(), [2]int{len(c.old), len(c.now)}) {
		switch old, now := c.old[i:anchor[0]], c.now[j:anchor[1]]; {
		case slices.Equal(old, now):
		case len(old) == 0 || len(now) == 0:
			diffs = append(diffs, lcs.Diff{Start: i, End: anchor[0], ReplStart: j, ReplEnd: anchor[1]})
		default:
			for _, d := range lcs.DiffLines(old, now) {
				diffs = append(diffs, lcs.Diff{Start: i + d.Start, End: i + d.End, ReplStart: j + d.ReplStart, ReplEnd: j + d.ReplEnd})
			}
		}
		i, j = anchor[0]+1, anchor[1]+1
	}
	return diffs
}

func (c comparison) anchors() [][2]int {
	// A line is known by where the new text last has it. Those that it lacks share the extra place.
	type place struct{ old, now int }
	last, places := make(map[string]int, len(c.now)), make([]place, len(c.now)+1)
	for j, line := range slices.Backward(c.now) {
		at, seen := last[line]
		if !seen {
			at = j
			last[line] = j
		}
		places[at].now++
	}
	placeOf := make([]int, len(c.old))
	for i, line := range c.old {
		at, found := last[line]
		if !found {
			at = len(c.now)
		}
		placeOf[i] = at
		places[at].old++
	}
	type chain struct {
		pair   [2]int
		before *chain
	}
	// ends[n] is the chain of n+1 anchors that ends soonest.
	var ends []*chain
	for i, at := range placeOf {
		if places[at].old == 1 && places[at].now == 1 {
			n, _ := slices.BinarySearchFunc(ends, at, func(end *chain, at int) int { return end.pair[1] - at })
			link := &chain{pair: [2]int{i, at}}
			if n > 0 {
				link.before = ends[n-1]
			}
			ends = slices.Replace(ends, n, min(n+1, len(ends)), link)
		}
	}
	pairs := make([][2]int, len(ends))
	for n := len(ends) - 1; n >= 0; n-- {
		pairs[n] = ends[n].pair
		if n > 0 {
			ends[n-1] = ends[n].before
		}
	}
	return pairs
}

// write never joins hunks, and shows no line twice, however much context there is.
func (c comparison) write(out *bytes.Buffer, context int) {
	show := func(sign byte, lines []string) {
		for _, line := range lines {
			out.WriteByte(sign)
			out.WriteString(line)
			if !strings.HasSuffix(line, "\n") {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	span := func(start, end int) string { return fmt.Sprintf("%d,%d", min(start+1, end), end-start) }
	written := 0
	for i, hunk := range c.hunks {
		first, last := hunk[0], hunk[len(hunk)-1]
		limit := len(c.old)
		if i+1 < len(c.hunks) {
			limit = c.hunks[i+1][0].Start - contextLines
		}
		lead, trail := min(context, first.Start-written), min(context, limit-last.End)
		written = last.End + trail
		fmt.Fprintf(out, "@@ -%s +%s @@\n", span(first.Start-lead, last.End+trail), span(first.ReplStart-lead, last.ReplEnd+trail))
		at := first.Start - lead
		for _, diff := range hunk {
			show(' ', c.old[at:diff.Start])
			show('-', c.old[diff.Start:diff.End])
			show('+', c.now[diff.ReplStart:diff.ReplEnd])
			at = diff.End
		}
		show(' ', c.old[at:at+trail])
	}
}

// Split returns old with only the nth hunk made, counted from one, and now with only that one unmade.
func Split(old, now []byte, n int) (with, without []byte, err error) {
	c := compare(old, now)
	if n < 1 || n > len(c.hunks) || !IsText(old) || !IsText(now) {
		return nil, nil, fmt.Errorf("it has no hunk %d", n)
	}
	first, last := c.hunks[n-1][0], c.hunks[n-1][len(c.hunks[n-1])-1]
	text := func(parts ...[]string) []byte { return []byte(strings.Join(slices.Concat(parts...), "")) }
	return text(c.old[:first.Start], c.now[first.ReplStart:last.ReplEnd], c.old[last.End:]),
		text(c.now[:first.ReplStart], c.old[first.Start:last.End], c.now[last.ReplEnd:]), nil
}

// Similar reports whether at least half of each text is in the other.
func Similar(old, now []byte) bool {
	counts, shared := map[string]int{}, 0
	for line := range bytes.Lines(old) {
		counts[string(line)]++
	}
	for line := range bytes.Lines(now) {
		counts[string(line)]--
		if counts[string(line)] >= 0 {
			shared += len(line)
		}
	}
	return 2*shared >= max(len(old), len(now), 1)
}
