package rule

import (
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"

	"atelier/sessions/lazy"
)

// An exact rule has = before its target, as in POST =example.com/v1/models/*:run. It covers that
// path and nothing below it. There, a * stands for a name within one segment.

// plainSegment is what a * may be part of. A name has no colon, which sets off a verb at Google.
var plainSegment = lazy.Regexp(`^[\w.-]+(:\w+)?$`)

func parseExactPath(text string) (string, error) {
	const star = "\ue000" // replaces * while the path is parsed as a prefix, which takes none
	if strings.Contains(text, star) || strings.Contains(strings.ToUpper(text), url.PathEscape(star)) {
		return "", errors.New("the path has a character for private use")
	}
	parsed, err := parsePrefix(strings.ReplaceAll(text, "*", star))
	if err == nil && parsed == "" {
		err = errors.New("= needs a path, as in =example.com/v1/messages")
	}
	if strings.HasSuffix(text, "/") {
		parsed += "/"
	}
	return strings.ReplaceAll(parsed, url.PathEscape(star), "*"), err
}

// allowsPath is the strict reading of the rule's path.
func (r Rule) allowsPath(sent string) bool {
	if !r.Exact {
		return within(sent, r.Path)
	}
	return !climbs(sent) && slices.EqualFunc(strings.Split(sent, "/"), strings.Split(r.Path, "/"), func(got, want string) bool {
		decoded, err := url.PathUnescape(got)
		if err != nil || !strings.Contains(want, "*") {
			return err == nil && url.PathEscape(decoded) == want
		}
		matched, _ := path.Match(want, decoded)
		return matched && plainSegment().MatchString(decoded) && strings.Contains(decoded, ":") == strings.Contains(want, ":")
	})
}

// forbidsPath is the loose reading.
func (r Rule) forbidsPath(sent string) bool {
	if !r.Exact {
		return mayBeWithin(sent, r.Path)
	}
	blank := func(segment string) bool { return segment == "" }
	got := slices.DeleteFunc(looseSegments(sent), blank)
	want := slices.DeleteFunc(looseSegments(r.Path), blank)
	return climbs(sent) || slices.EqualFunc(got, want, func(got, want string) bool {
		got = strings.ToLower(strings.TrimRight(got, "."))
		want = strings.ToLower(strings.TrimRight(want, "."))
		matched, _ := path.Match(want, got)
		return matched || got == want
	})
}
