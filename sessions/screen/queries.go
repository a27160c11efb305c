package screen

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image/color"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// maxLink bounds the target of a hyperlink.
const maxLink = 2048

// Theme holds the default colours of the user's terminal, which programs ask for.
type Theme struct {
	Foreground Color `json:"foreground"`
	Background Color `json:"background"`
}

// DarkTheme is what a screen reports until it is told better.
var DarkTheme = Theme{RGB(0xe5, 0xe5, 0xe5), RGB(0, 0, 0)}

// ColorOf converts any colour.
func ColorOf(c color.Color) Color {
	r, g, b, _ := c.RGBA()
	return RGB(uint8(r>>8), uint8(g>>8), uint8(b>>8))
}

// Dark reports whether the background is dark.
func (t Theme) Dark() bool {
	gray, _ := color.GrayModel.Convert(t.Background).(color.Gray)
	return gray.Y < 128
}

// SetTheme changes the colours that queries report.
func (s *Screen) SetTheme(theme Theme) {
	changed := theme != s.theme
	s.theme = theme
	if changed && s.modes.has(themeReports) {
		s.reportTheme()
	}
}

func (s *Screen) reportTheme() { s.reply("%s", ansi.LightDarkReport(s.theme.Dark())) }

func (s *Screen) reply(format string, args ...any) { _, _ = fmt.Fprintf(s.replies, format, args...) }

func (s *Screen) query(cmd ansi.Cmd, params ansi.Params) {
	y := s.y + 1
	if s.origin {
		y = max(y-s.top, 1)
	}
	switch n, x := param(params, 0, 0), min(s.x+1, s.cols); {
	case cmd == 'c' && n == 0:
		s.reply("\x1b[?62;22;52c") // a VT220 with colour, which takes requests to copy
	case cmd == greater|'c' && n == 0:
		s.reply("\x1b[>1;10;0c")
	case cmd == greater|'q' && n == 0:
		s.reply("\x1bP>|Atelier\x1b\\")
	case cmd == 'n' && n == 5:
		s.reply("\x1b[0n")
	case cmd == 'n' && n == 6:
		s.reply("\x1b[%d;%dR", y, x)
	case cmd == private|'n' && n == 6:
		s.reply("\x1b[?%d;%dR", y, x)
	case cmd == private|'n' && n == 996:
		s.reportTheme()
	case cmd == private|'u':
		s.reply("\x1b[?%du", s.kittyFlags())
	case cmd == private|'m' && n == 4:
		s.reply("\x1b[>4;%dm", s.modes.otherKeys)
	case cmd == 't' && n == 18:
		s.reply("\x1b[8;%d;%dt", s.rows, s.cols)
	case cmd == dollar|'p':
		s.reply("\x1b[%d;%d$y", n, s.flagSetting(ansiModes[n]))
	case cmd == private|dollar|'p':
		s.reply("\x1b[?%d;%d$y", n, s.privateSetting(n))
	}
}

func setting(on bool) ansi.ModeSetting {
	if on {
		return ansi.ModeSet
	}
	return ansi.ModeReset
}

func (s *Screen) flagSetting(f flag) ansi.ModeSetting {
	if f == 0 {
		return ansi.ModeNotRecognized
	}
	return setting(s.modes.has(f))
}

func (s *Screen) privateSetting(mode int) ansi.ModeSetting {
	switch mode {
	case 6:
		return setting(s.origin)
	case 47, 1047, 1049:
		return setting(s.hidden != nil)
	}
	return s.flagSetting(privateModes[mode])
}

func (s *Screen) dcs(cmd ansi.Cmd, _ ansi.Params, data []byte) {
	switch {
	case cmd == plus|'q':
		s.reply("\x1bP0+r\x1b\\")
	case cmd != dollar|'q':
	case string(data) == "m":
		s.reply("\x1bP1$r%s\x1b\\", s.pen.appendSGR(nil)[len("\x1b["):])
	case string(data) == "r":
		s.reply("\x1bP1$r%d;%dr\x1b\\", s.top+1, s.bottom+1)
	case string(data) == " q":
		s.reply("\x1bP1$r%d q\x1b\\", s.modes.cursorShape)
	default:
		s.reply("\x1bP0$r\x1b\\")
	}
}

func (s *Screen) osc(cmd int, data []byte) {
	if len(data) >= maxString {
		return
	}
	_, body, _ := bytes.Cut(data, []byte(";"))
	first, rest, _ := strings.Cut(string(body), ";")
	switch cmd {
	case 4:
		if n, err := strconv.ParseUint(first, 10, 8); err == nil && rest == "?" {
			s.reportColor(fmt.Sprint("4;", n), Indexed(uint8(n)))
		}
	case 8:
		s.pen.link = 0
		if rest != "" && len(rest) <= maxLink {
			s.makeRoom()
			s.pen.link = s.texts.add(rest)
		}
	case 10, 11, 12:
		for i, c := range []Color{s.theme.Foreground, s.theme.Background, s.theme.Foreground}[cmd-10:] {
			if first == "?" {
				s.reportColor(strconv.Itoa(cmd+i), c)
			}
			first, rest, _ = strings.Cut(rest, ";")
		}
	case 52:
		if text, err := base64.StdEncoding.DecodeString(rest); err == nil && len(text) > 0 {
			s.notices.Copy = string(text)
		}
	case 9, 99, 777:
		// A number after OSC 9 selects a progress bar or the like, and "p=?" is a query.
		if _, err := strconv.Atoi(first); (cmd != 9 || err != nil) && !strings.Contains(first, "p=?") {
			s.notices.Bells++
		}
	}
}

func (s *Screen) reportColor(name string, c Color) {
	r, g, b, _ := c.RGBA()
	s.reply("\x1b]%s;rgb:%04x/%04x/%04x\x1b\\", name, r, g, b)
}
