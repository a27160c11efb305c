package tui

import (
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	tea "charm.land/bubbletea/v2"
	"github.com/pkg/browser"
	"golang.org/x/net/idna"

	"atelier/sessions/escape"
	"atelier/sessions/lazy"
	"atelier/sessions/screen"
)

// link is a target on screen, and the words that stand for it if it is a hyperlink.
type link struct{ target, label string }

var urlPattern = lazy.Regexp("(?i)https?://[^\\s<>\"`\\pS\\pZ…]+(?:[$+=^|~][^\\s<>\"`\\pS\\pZ…]*)*")

// openURL is a variable so that tests open no browser.
var openURL = func(target string) error {
	silenceBrowser()
	return browser.OpenURL(target)
}

// silenceBrowser keeps what a browser prints off the interface.
var silenceBrowser = sync.OnceFunc(func() { browser.Stdout, browser.Stderr = io.Discard, io.Discard })

// findLinks returns the links in lines, the lowest first.
func findLinks(lines []screen.Line, cols int) (links []link) {
	// soft joins the lines that the terminal wrapped, and hard also those that reach the edge.
	var soft, hard strings.Builder
	var labels []link
	for y, line := range lines {
		cells := line.Cells()
		for _, c := range cells {
			if last := len(labels) - 1; last >= 0 && c.Link == labels[last].target {
				labels[last].label += c.Text
			} else if c.Link != "" {
				labels = append(labels, link{c.Link, c.Text})
			}
		}
		text := screen.Text(cells)
		soft.WriteString(text)
		// Agents break a long URL themselves, near the edge, and may indent the rest of it.
		if y > 0 && !lines[y-1].Wrapped() {
			text = strings.TrimLeft(text, " ")
		}
		if line.Wrapped() {
			hard.WriteString(text)
			continue
		}
		soft.WriteByte('\n')
		hard.WriteString(strings.TrimRight(text, " "))
		if len([]rune(line.String())) < cols-2 {
			hard.WriteByte('\n')
		}
	}
	// Whether such a break is one cannot be known, so both readings are listed.
	for _, found := range urlPattern().FindAllString(soft.String()+"\n"+hard.String(), -1) {
		links = append(links, link{target: trimURL(found)})
	}
	links = append(links, labels...)
	slices.Reverse(links)
	seen := map[string]bool{}
	return slices.DeleteFunc(links, func(l link) bool {
		repeated := seen[l.target]
		seen[l.target] = true
		return repeated
	})
}

var openingBrackets = map[string]string{")": "(", "]": "[", "}": "{"}

// trimURL drops the punctuation of the sentence around a URL.
func trimURL(text string) string {
	for {
		text = strings.TrimRight(text, ".,;:!?'*")
		closing := text[len(text)-1:]
		opening, isBracket := openingBrackets[closing]
		if !isBracket || strings.Count(text, opening) >= strings.Count(text, closing) {
			return text
		}
		text = text[:len(text)-1]
	}
}

// site returns the host that a browser would contact, with look-alike letters spelled out.
// It is empty for a target that is not a plain web address.
func site(target string) string {
	parsed, err := url.Parse(target)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || escape.Line(target) != target || strings.Contains(target, `\`) {
		return ""
	}
	if host, err := idna.Lookup.ToASCII(parsed.Hostname()); err == nil {
		return host
	}
	return strings.Trim(strconv.QuoteToASCII(parsed.Hostname()), `"`) // an IPv6 address, or an odd name
}

func (a *app) listLinks() tea.Cmd {
	lines := a.slot.frame.Lines
	if b := a.slot.scroll; b != nil {
		lines = b.lines[max(len(b.lines)-b.up-b.height, 0) : len(b.lines)-b.up]
	}
	links := findLinks(lines, a.slot.frame.Cols)
	switch len(links) {
	case 0:
		return a.refuse("There is no URL on screen")
	case 1:
		return a.askLink(links[0])
	}
	m := newMenu(a, "Links on screen", fixed(links), []column[link]{
		{head: "SITE", text: func(l link) string { return a.theme.bold.Render(site(l.target)) }},
		{head: "URL", text: func(l link) string { return escape.Line(l.target) }},
	})
	m.bind(binding{keys: "enter", hint: "open or copy", help: "Open or copy the selected link"}, func(l link) tea.Cmd {
		a.closeAll()
		return a.askLink(l)
	})
	return a.open(m.overlay)
}

func (a *app) askLink(l link) tea.Cmd {
	t := a.theme
	host := site(l.target)
	target := escape.Line(l.target)
	lines := []string{t.dim.Render("Goes to  ") + t.bold.Render(host), "", target}
	if host == "" {
		lines[0] = t.warn.Render("This is not a web address, so it can only be copied.")
	}
	if l.label != "" && l.label != l.target {
		lines = slices.Insert(lines, 1, t.dim.Render("Shown as ")+l.label)
	}
	open := func() tea.Cmd {
		a.say("Opening " + host)
		return background(func() (any, error) { return nil, openURL(l.target) }, orFail[any](a, nil))
	}
	return a.ask("Follow this link?", lines,
		binding{keys: "o", hint: "open", help: "Open it in your browser, which the gateway does not guard", run: open,
			whyNot: "This one can only be copied",
			when:   func() bool { return host != "" && !a.Remote }},
		binding{keys: "y", hint: "copy", help: "Copy it", run: with(a.copy, target)})
}
