package guard

import (
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"atelier/sessions/lazy"
)

// Fold gives names the same spelling if some file system takes them for the same: those of macOS
// and Windows disregard letter case, Unicode forms, invisible characters or trailing dots.
func Fold(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.TrimRight(strings.ToLower(name), ". ")
	}
	visible := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToUpper(r) // as NTFS does, which makes an I of a dotless i
	}, name)
	return strings.TrimRight(norm.NFC.String(cases.Fold().String(norm.NFD.String(visible))), ". ")
}

// WellFormed reports whether name is a plain relative path with slashes.
func WellFormed(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || len(part) > 255 || strings.Contains(part, "\x00") {
			return false
		}
	}
	return true
}

var (
	gitNames       = lazy.Regexp(`^(\.git|git~[0-9])[. ]*(:|$)`)
	windowsSpecial = lazy.Regexp(`(?i)[<>:"|?*\\\x00-\x1f]|[. ]$|~[0-9]+(\.[^.]*)?$|^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)`)
)

// Unwritable says why a path is never written on a host that runs the given system, or "".
func Unwritable(name, system string) string {
	if !WellFormed(name) {
		return "it is not a path inside the project"
	}
	for part := range strings.SplitSeq(name, "/") {
		for piece := range strings.SplitSeq(Fold(part), `\`) {
			if strings.Contains(piece, "git") && gitNames().MatchString(piece) {
				return "git's own files are never copied back"
			}
		}
		switch {
		case strings.HasPrefix(Fold(part), ".atelier-"):
			return "the name is one that Atelier uses"
		case system == "windows" && windowsSpecial().MatchString(part):
			return "the name means something else on Windows"
		case system != "linux" && !utf8.ValidString(part):
			return "this system takes only names in UTF-8"
		}
	}
	return ""
}

// UnsafeLink says why a link is never made, or "". It also returns the path that it leads to.
func UnsafeLink(name, target string) (reason, leadsTo string) {
	const outside = "the link points outside the project"
	if target == "" || target[0] == '/' || strings.ContainsAny(target, "\\\x00") || len(target) > 1 && target[1] == ':' {
		return outside, ""
	}
	// After a name, which may itself be or become a link, ".." could lead anywhere.
	parts := strings.Split(target, "/")
	if first := slices.IndexFunc(parts, func(part string) bool { return part != ".." && part != "." && part != "" }); first >= 0 && slices.Contains(parts[first:], "..") {
		return "the link could point outside the project", ""
	}
	leadsTo = path.Join(path.Dir(name), target)
	switch {
	case leadsTo == ".." || strings.HasPrefix(leadsTo, "../"):
		return outside, ""
	case leadsTo != "." && Unwritable(leadsTo, "linux") != "":
		return "the link points to git's own files", ""
	}
	return "", leadsTo
}
