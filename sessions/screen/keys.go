package screen

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	uv "github.com/charmbracelet/ultraviolet"
)

// Key is a key going down, repeating or going up, as the user's terminal reported it.
type Key struct {
	uv.Key
	Released bool `json:",omitempty"`
}

// The flags of the kitty keyboard protocol.
const (
	kittyDisambiguate = 1 << iota
	kittyEvents
	kittyAlternates
	kittyAllKeys
	kittyText
	kittyAll = 1<<iota - 1
)

// functional describes a key that is sent as CSI number ; modifiers final.
type functional struct {
	number int
	final  byte
}

var functionalKeys = map[rune]functional{
	uv.KeyUp: {1, 'A'}, uv.KeyDown: {1, 'B'}, uv.KeyRight: {1, 'C'}, uv.KeyLeft: {1, 'D'},
	uv.KeyBegin: {1, 'E'}, uv.KeyEnd: {1, 'F'}, uv.KeyHome: {1, 'H'}, uv.KeySelect: {1, 'F'}, uv.KeyFind: {1, 'H'},
	uv.KeyInsert: {2, '~'}, uv.KeyDelete: {3, '~'}, uv.KeyPgUp: {5, '~'}, uv.KeyPgDown: {6, '~'},
	uv.KeyF1: {1, 'P'}, uv.KeyF2: {1, 'Q'}, uv.KeyF3: {1, 'R'}, uv.KeyF4: {1, 'S'},
	uv.KeyF5: {15, '~'}, uv.KeyF6: {17, '~'}, uv.KeyF7: {18, '~'}, uv.KeyF8: {19, '~'},
	uv.KeyF9: {20, '~'}, uv.KeyF10: {21, '~'}, uv.KeyF11: {23, '~'}, uv.KeyF12: {24, '~'},
	uv.KeyF13: {25, '~'}, uv.KeyF14: {26, '~'}, uv.KeyF15: {28, '~'}, uv.KeyF16: {29, '~'},
	uv.KeyF17: {31, '~'}, uv.KeyF18: {32, '~'}, uv.KeyF19: {33, '~'}, uv.KeyF20: {34, '~'},
}

// keypadKeys maps the keypad to the main keys that mean the same.
var keypadKeys = map[rune]rune{
	uv.KeyKpEnter: uv.KeyEnter, uv.KeyKpEqual: '=', uv.KeyKpMultiply: '*', uv.KeyKpPlus: '+',
	uv.KeyKpComma: ',', uv.KeyKpSep: ',', uv.KeyKpMinus: '-', uv.KeyKpDecimal: '.', uv.KeyKpDivide: '/',
	uv.KeyKp0: '0', uv.KeyKp1: '1', uv.KeyKp2: '2', uv.KeyKp3: '3', uv.KeyKp4: '4',
	uv.KeyKp5: '5', uv.KeyKp6: '6', uv.KeyKp7: '7', uv.KeyKp8: '8', uv.KeyKp9: '9',
	uv.KeyKpUp: uv.KeyUp, uv.KeyKpDown: uv.KeyDown, uv.KeyKpLeft: uv.KeyLeft, uv.KeyKpRight: uv.KeyRight,
	uv.KeyKpPgUp: uv.KeyPgUp, uv.KeyKpPgDown: uv.KeyPgDown, uv.KeyKpHome: uv.KeyHome, uv.KeyKpEnd: uv.KeyEnd,
	uv.KeyKpInsert: uv.KeyInsert, uv.KeyKpDelete: uv.KeyDelete, uv.KeyKpBegin: uv.KeyBegin,
}

// modifierBits returns the modifiers as both protocols number them. Lock keys do not count.
func modifierBits(mod uv.KeyMod) (bits int) {
	for bit, m := range []uv.KeyMod{uv.ModShift, uv.ModAlt, uv.ModCtrl, uv.ModSuper, uv.ModHyper, uv.ModMeta} {
		if mod.Contains(m) {
			bits |= 1 << bit
		}
	}
	return bits
}

const shiftBit, altBit, ctrlBit = 1, 2, 4

// EncodeKey returns what the program should read for a key, in the protocol that it chose.
func (s *Screen) EncodeKey(key Key) string {
	if main, ok := keypadKeys[key.Code]; ok {
		key.Code = main
	}
	flags := s.kittyFlags()
	mods := modifierBits(key.Mod)
	if key.Released && flags&kittyEvents == 0 {
		return ""
	}
	if f, ok := functionalKeys[key.Code]; ok {
		return s.encodeFunctional(f, key, flags, mods)
	}
	if key.Code < 0 || key.Code > unicode.MaxRune { // several code points, or a key with no encoding
		if key.Released {
			return ""
		}
		return key.Text
	}
	if flags&(kittyDisambiguate|kittyAllKeys) != 0 {
		return encodeKitty(key, flags, mods)
	}
	if key.Released {
		return ""
	}
	return s.encodeLegacy(key, mods)
}

// modifierField is the second parameter of a key's sequence, or empty where it says nothing.
func modifierField(key Key, flags, mods int) string {
	switch {
	case flags&kittyEvents != 0 && key.Released:
		return fmt.Sprintf(";%d:3", mods+1)
	case flags&kittyEvents != 0 && key.IsRepeat:
		return fmt.Sprintf(";%d:2", mods+1)
	case mods != 0:
		return fmt.Sprintf(";%d", mods+1)
	}
	return ""
}

func (s *Screen) encodeFunctional(f functional, key Key, flags, mods int) string {
	if flags != 0 && f.final == 'R' { // F3 would look like a cursor report
		f = functional{13, '~'}
	}
	field := modifierField(key, flags, mods)
	switch {
	case field != "" || f.final == '~':
		return fmt.Sprintf("\x1b[%d%s%c", f.number, field, f.final)
	case flags == 0 && (f.final >= 'P' || s.modes.has(cursorKeys)):
		return "\x1bO" + string(f.final)
	}
	return "\x1b[" + string(f.final)
}

// typed returns the text that a key stands for, Ctrl and Alt aside.
func typed(key Key) string {
	switch {
	case key.Text != "":
		return key.Text
	case key.Mod.Contains(uv.ModShift) && key.ShiftedCode != 0:
		return string(key.ShiftedCode)
	case key.Mod.Contains(uv.ModShift):
		return string(unicode.ToUpper(key.Code))
	}
	return string(key.Code)
}

func encodeKitty(key Key, flags, mods int) string {
	isText := !unicode.IsControl(key.Code) && mods&^shiftBit == 0
	// Enter, Tab and Backspace stay as they are, so that `reset` can be typed after a crash.
	isPlain := mods == 0 && (key.Code == uv.KeyEnter || key.Code == uv.KeyTab || key.Code == uv.KeyBackspace)
	if flags&kittyAllKeys == 0 {
		if isPlain && key.Released {
			return ""
		}
		if (isText || isPlain) && !key.Released {
			return typed(key)
		}
	}
	codes := strconv.Itoa(int(unicode.ToLower(key.Code)))
	field := modifierField(key, flags, mods)
	if flags&kittyAlternates != 0 {
		shifted := ""
		if r := []rune(typed(key))[0]; mods&shiftBit != 0 && r != key.Code {
			shifted = strconv.Itoa(int(r))
		}
		if key.BaseCode != 0 && key.BaseCode != key.Code {
			codes += fmt.Sprintf(":%s:%d", shifted, key.BaseCode)
		} else if shifted != "" {
			codes += ":" + shifted
		}
	}
	if flags&kittyText != 0 && isText && !key.Released {
		var points []string
		for _, r := range typed(key) {
			points = append(points, strconv.Itoa(int(r)))
		}
		field = ";" + strings.TrimPrefix(field, ";") + ";" + strings.Join(points, ":")
	}
	return "\x1b[" + codes + field + "u"
}

// controlCodes holds what Ctrl makes of the keys that are not letters.
var controlCodes = map[rune]string{
	' ': "\x00", '@': "\x00", '2': "\x00", '[': "\x1b", '3': "\x1b", '\\': "\x1c", '4': "\x1c",
	']': "\x1d", '5': "\x1d", '^': "\x1e", '6': "\x1e", '~': "\x1e", '_': "\x1f", '-': "\x1f", '/': "\x1f",
	'7': "\x1f", '?': "\x7f", '8': "\x7f", uv.KeyBackspace: "\b",
}

func (s *Screen) encodeLegacy(key Key, mods int) string {
	text := typed(key)
	if key.Code == uv.KeyTab && mods == shiftBit {
		return "\x1b[Z"
	}
	special := unicode.IsControl(key.Code)
	if s.modes.otherKeys == 2 && (mods&^shiftBit != 0 || special && mods != 0) ||
		s.modes.otherKeys == 1 && special && mods&^altBit != 0 && key.Code != uv.KeyBackspace {
		return fmt.Sprintf("\x1b[27;%d;%d~", mods+1, []rune(text)[0])
	}
	switch {
	case mods > shiftBit|altBit|ctrlBit:
		return ""
	case key.Code == uv.KeyEnter && mods == shiftBit:
		return "\n" // a new line to the agents, and the same as Enter to a shell
	case mods&ctrlBit != 0:
		code := unicode.ToLower(key.Code)
		if code > unicode.MaxASCII && key.BaseCode != 0 { // Ctrl+C on a layout with no C
			code = key.BaseCode
		}
		if 'a' <= code && code <= 'z' {
			text = string(code - 'a' + 1)
		} else if control, ok := controlCodes[code]; ok {
			text = control
		}
	}
	if mods&altBit != 0 {
		return "\x1b" + text
	}
	return text
}
