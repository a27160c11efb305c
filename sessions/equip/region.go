package equip

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/erofs/go-erofs"

	"atelier/sessions/lazy"
	"atelier/sessions/plan"
	"atelier/sessions/toolbox"
	"atelier/vm/image"
)

const (
	zoneFolder   = "usr/share/zoneinfo/"
	localeFolder = "usr/lib/locale/"
	plainLocale  = "C.UTF-8"
)

var (
	zoneName = lazy.Regexp(`^[\w+-]{1,32}(/[\w+-]{1,32}){0,2}$`)
	// zoneRule is POSIX's form, which needs no database: CET-1CEST,M3.5.0,M10.5.0/3.
	zoneRule = lazy.Regexp(`^([A-Za-z]{3,6}|<[\w+-]{3,6}>)[+-]?\d[\w<>:,./+-]{0,64}$`)
	// localeName takes POSIX's de_DE.ISO-8859-15@euro, macOS's zh-Hans_CN@currency=EUR and Windows's sr-Latn-RS.
	localeName = lazy.Regexp(`^([a-z]{2,3})(?:[-_]([A-Z][a-z]{3}))?[-_]([A-Z]{2})(?:\.[\w-]+)?(?:@([a-z]+)$|@.*)?$`)
	categories = strings.Fields("LC_CTYPE LC_NUMERIC LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES LC_PAPER LC_NAME LC_ADDRESS LC_TELEPHONE LC_MEASUREMENT LC_IDENTIFICATION")
)

// region gives a cage the host's time zone and locale, as far as its files allow.
type region struct {
	*plan.Plan
	// standard is the standard toolbox, and own the cage's: that, or an image.
	standard, own fs.FS
	musl          bool
}

// addRegion leaves Atelier's own commands in UTC and the plain locale, so that they do the same everywhere.
func (e *Equipment) addRegion(p *plan.Plan, stack toolbox.Stack) {
	standard, closeStandard := openDisk(image.ToolboxDisk(e.w.Config.Dirs.ImageCache()))
	defer closeStandard()
	r := region{Plan: p, standard: standard, own: standard, musl: stack.Musl()}
	if p.Open.Cage.OwnToolbox {
		own, closeOwn := openDisk(stack[0].Disk())
		defer closeOwn()
		r.own = own
	}
	followsHost := !p.Hidden && !e.w.Config.IsScratch()
	if zone, chosen := p.Chosen("TZ"); chosen {
		r.addZone(zone)
	} else if followsHost {
		r.addHostZone()
	}
	_, hasLang := p.Chosen("LANG")
	_, hasAll := p.Chosen("LC_ALL")
	if hasLang || hasAll {
		return
	}
	if p.Open.Cage.OwnToolbox && p.Getenv("LANG") == plainLocale && !r.hasLocale(plainLocale) {
		p.AddEnv("LANG=C") // Perl would warn at each start
	}
	if followsHost {
		r.addLocale()
	}
}

// openDisk returns no files for a disk that cannot be read. The start fails later if it needs that disk.
func openDisk(name string) (_ fs.FS, done func()) {
	file, err := os.Open(name)
	if err != nil {
		return noFiles{}, func() {}
	}
	files, err := erofs.Open(file)
	if err != nil {
		files = noFiles{}
	}
	return files, func() { _ = file.Close() }
}

type noFiles struct{}

func (noFiles) Open(string) (fs.File, error) { return nil, fs.ErrNotExist }

func has(files fs.FS, name string) bool {
	_, err := fs.Stat(files, name)
	return err == nil
}

func (r region) addHostZone() {
	zone := r.Host.Zone()
	if zone != "" {
		r.addZone(zone)
		return
	}
	// Some systems have a copy of the zone's file, and no link that names it.
	if content, _ := os.ReadFile("/etc/localtime"); bytes.HasPrefix(content, []byte("TZif")) && len(content) < 64<<10 {
		r.AddFile("/etc/localtime", content)
	}
}

func (r region) addZone(zone string) {
	if zone == "UTC" || zone == "Etc/UTC" {
		return
	}
	name, content := r.findZone(zone)
	if content == nil {
		if zoneRule().MatchString(zone) {
			r.setUnlessChosen("TZ", zone)
		}
		return
	}
	r.AddFile("/etc/localtime", content)
	r.AddFile("/etc/timezone", []byte(name+"\n"))
	// Node and Java want the name. A C library that cannot find that name takes UTC, so it has to be there.
	switch {
	case has(r.own, zoneFolder+name):
	case has(r.own, zoneFolder+"UTC"):
		return // TZDIR would hide the image's other zones
	default:
		r.AddFile("/etc/zoneinfo/"+name, content) // musl and Go look here unasked
		r.setUnlessChosen("TZDIR", "/etc/zoneinfo")
	}
	r.setUnlessChosen("TZ", name)
}

// findZone reads a zone from the standard toolbox. Debian has no files for old names such as
// Asia/Calcutta, which Windows and macOS still give, but its list of links has them.
func (r region) findZone(name string) (current string, content []byte) {
	if !zoneName().MatchString(name) {
		return "", nil
	}
	if !has(r.standard, zoneFolder+name) {
		list, _ := fs.ReadFile(r.standard, zoneFolder+"tzdata.zi")
		if link := regexp.MustCompile(`\nL (\S+) ` + regexp.QuoteMeta(name) + `\n`).FindSubmatch(list); link != nil {
			name = string(link[1])
		}
	}
	content, _ = fs.ReadFile(r.standard, zoneFolder+name)
	if !bytes.HasPrefix(content, []byte("TZif")) {
		return "", nil
	}
	return name, content
}

func (r region) setUnlessChosen(name, value string) {
	if _, chosen := r.Chosen(name); !chosen {
		r.AddEnv(name + "=" + value)
	}
}

// addLocale sets no LC_ALL, so that a script's own LANG or LC_COLLATE still works.
func (r region) addLocale() {
	host := r.Host.Locale("LANG")
	lang := cmp.Or(r.usable(host), r.Getenv("LANG"))
	r.AddEnv("LANG=" + lang)
	for _, category := range categories {
		if own := r.Host.Locale(category); own != host {
			if locale := r.usable(own); locale != "" && locale != lang {
				r.setUnlessChosen(category, locale)
			}
		}
	}
}

// usable returns the UTF-8 form of a host's locale if the cage has it, and otherwise "". The terminal is always UTF-8.
func (r region) usable(host string) string {
	var names []string
	if language, _, _ := strings.Cut(host, "."); language == "C" || language == "POSIX" {
		names = []string{plainLocale}
	} else if parts := localeName().FindStringSubmatch(host); parts != nil {
		name := parts[1] + "_" + parts[3] + ".UTF-8"
		if modifier := cmp.Or(parts[4], map[string]string{"Latn": "latin", "Cyrl": "cyrillic"}[parts[2]]); modifier != "" && !r.musl {
			names = append(names, name+"@"+modifier)
		}
		names = append(names, name)
	}
	for _, name := range names {
		if r.hasLocale(name) {
			return name
		}
	}
	return ""
}

// hasLocale looks where glibc does. musl takes any name.
func (r region) hasLocale(name string) bool {
	stored := strings.Replace(name, ".UTF-8", ".utf8", 1)
	if r.musl || bytes.Contains(archivedLocales(r.own), []byte("\x00"+stored+"\x00")) {
		return true
	}
	// The last has no suffix: hi_IN has only ever been UTF-8, but de_DE@euro is not.
	for _, folder := range []string{name, stored, strings.Replace(name, ".UTF-8", "", 1)} {
		if about := readStart(r.own, localeFolder+folder+"/LC_IDENTIFICATION"); about != nil {
			return bytes.Contains(about, []byte("UTF-8"))
		}
	}
	return false
}

// readStart returns the first MiB of a file, or nil.
func readStart(files fs.FS, name string) []byte {
	file, err := files.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 1<<20)) // what could be read is enough
	return start
}

// archivedLocales returns the names in the archive that locale-gen writes, each between zero bytes.
func archivedLocales(files fs.FS) []byte {
	const magic = 0xde020109
	start := readStart(files, localeFolder+"locale-archive")
	var header struct{ Magic, _, _, _, _, NamesOffset, NamesSize uint32 }
	if _, err := binary.Decode(start, binary.LittleEndian, &header); err != nil || header.Magic != magic {
		return nil
	}
	names := start[min(int(header.NamesOffset), len(start)):]
	return append([]byte{0}, names[:min(int(header.NamesSize), len(names))]...)
}
