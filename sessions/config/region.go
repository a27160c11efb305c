package config

import (
	"cmp"
	"strings"

	"github.com/thlib/go-timezone-local/tzlocal"
)

// Zone returns the host's time zone as TZ spells it: a name such as Europe/Berlin, or a rule such
// as CET-1CEST. It is "" where the system has no name for it.
func (h Host) Zone() string {
	zone := strings.TrimPrefix(h.Getenv("TZ"), ":")
	if _, name, inDatabase := strings.Cut(zone, "/zoneinfo/"); inDatabase {
		zone = name
	}
	if zone == "" || strings.HasPrefix(zone, "/") {
		zone, _ = tzlocal.LocalTZ() // the cage then gets UTC, or the system's own file
	}
	return strings.TrimPrefix(zone, "posix/")
}

// Locale returns the host's locale for a category such as LC_TIME, or for LANG its default.
func (h Host) Locale(category string) string {
	if set := cmp.Or(h.Getenv("LC_ALL"), h.Getenv(category), h.Getenv("LANG")); set != "" {
		return set
	}
	return systemLocale()
}
