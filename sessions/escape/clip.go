package escape

import "strings"

// Clip bounds a text to limit bytes, and shows where it cut. It never cuts inside a character.
func Clip[T ~string](text T, limit int) T {
	if len(text) <= limit {
		return text
	}
	return T(strings.ToValidUTF8(string(text[:limit]), "")) + "…"
}
