package report

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"atelier/sessions/event"
)

func clock(d time.Duration) string {
	seconds := int(max(d, 0).Seconds())
	return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

// noun is in the plural unless n is 1.
func noun(n int, singular string) string { return english.PluralWord(n, singular, "") }

func counted(n int, singular string) string {
	return humanize.Comma(int64(n)) + " " + noun(n, singular)
}

// brief writes 1,234,567 as 1.2M.
func brief(n int64) string {
	return strings.ReplaceAll(humanize.SIWithDigits(float64(n), 1, ""), " ", "")
}

func tokens(t event.Tokens) string {
	cached := ""
	if t.Cached > 0 {
		cached = " (" + humanize.Comma(t.Cached) + " cached)"
	}
	return fmt.Sprintf("%s tokens in%s, %s out", humanize.Comma(t.Input), cached, humanize.Comma(t.Output))
}

// layer names what refused an event.
func layer(e event.Event) string {
	if e.Kind == event.Egress {
		return "gateway"
	}
	return string(e.Layer)
}

func attempt(e event.Event) string {
	if e.Kind == event.Egress && e.Target != "" {
		return strings.TrimSpace(cmp.Or(e.Method, e.Protocol) + " " + e.Target + e.Path)
	}
	return cmp.Or(e.Attempt(), e.Reason)
}

func program(e event.Event) string {
	if e.Exe == "" {
		return ""
	}
	return path.Base(e.Exe)
}
