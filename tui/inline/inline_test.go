package inline

import (
	"testing"

	"atelier/sessions/screen"
)

func TestTheThemeIsReadFromTheTerminalsReplies(t *testing.T) {
	const colours = "\x1b]10;rgb:0000/0000/0000\a" + "typed" + "\x1b]11;rgb:ffff/ffff/ffff\x1b\\"
	const attributes = "\x1b[?62;22c"
	light := screen.DarkTheme
	light.Foreground = screen.RGB(0, 0, 0)
	light.Background = screen.RGB(0xff, 0xff, 0xff)
	for _, c := range []struct {
		input    string
		theme    screen.Theme
		complete bool
	}{
		{colours + attributes, light, true},
		{colours, light, false},
		{attributes, screen.DarkTheme, true},
		{"\x1b]11;nonsense\a", screen.DarkTheme, false},
	} {
		if theme, complete := parseTheme([]byte(c.input)); theme != c.theme || complete != c.complete {
			t.Errorf("%q gave %v, %v", c.input, theme, complete)
		}
	}
}
