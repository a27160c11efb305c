package explain

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// Text lays an explanation out for a terminal of a width, or with 0 for a file.
func Text(x control.Explanation, width int) string {
	const indent = "              "
	var out strings.Builder
	fmt.Fprintf(&out, "#%d %s\n", x.Seq, x.Title)
	for _, p := range x.Paragraphs {
		fmt.Fprintf(&out, "  %-11s %s\n", p.Label, strings.ReplaceAll(wrap(p, width-len(indent)), "\n", "\n"+indent))
	}
	return out.String()
}

// wrap indents the rest of each line of a story, so that the guest's text cannot begin a row with "You asked".
func wrap(p control.Paragraph, width int) string {
	if p.Label != storyLabel {
		return ansi.Wrap(p.Text, width, "")
	}
	const hanging = "  "
	lines := strings.Split(p.Text, "\n")
	for i, line := range lines {
		lines[i] = strings.ReplaceAll(ansi.Wrap(line, width-len(hanging), ""), "\n", "\n"+hanging)
	}
	return strings.Join(lines, "\n")
}

// AppendLine appends e as an escaped line of the log.
func AppendLine(to []byte, e event.Event) []byte {
	text := Summary(e)
	if e.Kind == event.Denial && e.Errno != "" {
		text += ", " + e.Errno
	}
	if e.Kind != event.Session && e.Exe != "" {
		text += "  [" + path.Base(e.Exe) + "]"
	}
	if e.Count > 1 {
		text += fmt.Sprint(" ×", e.Count)
	}
	if e.Guess {
		text += fmt.Sprintf(" ← #%d?", e.Cause)
	} else if e.Cause != 0 {
		text += fmt.Sprint(" ← #", e.Cause)
	}
	if e.Routine {
		text += " (routine)"
	}
	to = e.Time.Local().AppendFormat(fmt.Appendf(to, "%6d  ", e.Seq), time.DateTime)
	return fmt.Appendf(to, "  %3s  %-8s  %s\n", escape.Line(e.Session), escape.Line(string(e.Kind)), escape.Line(text))
}
