// Package gitconfig writes git's configuration files.
//
// go-git's encoder is not used: it writes a line feed in a subsection as it is, and does not quote
// a carriage return at the end of a value, which git then drops.
package gitconfig

import (
	"fmt"
	"strings"

	"atelier/sessions/lazy"
)

var (
	// validKey matches SECTION.NAME and SECTION.SUBSECTION.NAME.
	validKey = lazy.Regexp(`^([A-Za-z0-9-]+)(\.[^\n\x00]*)?\.([A-Za-z][A-Za-z0-9-]*)$`)
	escape   = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
)

// Append adds a setting to a configuration, so that git reads back exactly this key and value. It
// leaves out a setting that git's format cannot hold, such as one with a NUL.
func Append(config []byte, key, value string) []byte {
	parts := validKey().FindStringSubmatch(key)
	if parts == nil || strings.Contains(value, "\x00") {
		return config
	}
	section, name := parts[1], parts[3]
	if subsection, found := strings.CutPrefix(parts[2], "."); found {
		section += ` "` + escape(subsection) + `"`
	}
	if len(config) > 0 && config[len(config)-1] != '\n' {
		config = append(config, '\n')
	}
	return fmt.Appendf(config, "[%s]\n\t%s = \"%s\"\n", section, name, escape(value))
}
