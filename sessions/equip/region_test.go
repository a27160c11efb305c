package equip

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"atelier/sessions/config"
	"atelier/sessions/plan"
)

func filesOf(namesAndContents ...string) fstest.MapFS {
	files := fstest.MapFS{}
	for i := 0; i < len(namesAndContents); i += 2 {
		files[namesAndContents[i]] = &fstest.MapFile{Data: []byte(namesAndContents[i+1])}
	}
	return files
}

func TestTheCageGetsOnlyAZoneAndLocaleThatItHas(t *testing.T) {
	const about = "/LC_IDENTIFICATION"
	standard := filesOf(zoneFolder+"Asia/Kolkata", "TZif", zoneFolder+"tzdata.zi", "\nL Asia/Kolkata Asia/Calcutta\n",
		localeFolder+"C.utf8"+about, "UTF-8", localeFolder+"de_DE.utf8"+about, "UTF-8", localeFolder+"de_DE@euro"+about, "ISO-8859-15",
		localeFolder+"zh_CN.utf8"+about, "UTF-8", localeFolder+"sr_RS@latin"+about, "UTF-8")
	archive := "\x09\x01\x02\xde" + strings.Repeat("\x00", 16) + "\x1c\x00\x00\x00\x0b\x00\x00\x00de_DE.utf8\x00"
	cages := map[string]fstest.MapFS{
		"toolbox": standard, "bare": {}, "musl": {}, "generated": filesOf(localeFolder+"locale-archive", archive, zoneFolder+"UTC", "TZif"),
	}
	for _, c := range [][3]string{
		{"toolbox", "TZ=Asia/Calcutta LANG=de_DE@euro", "[TZ=Asia/Kolkata LANG=de_DE.UTF-8] 2"},
		{"toolbox", "TZ=:/usr/share/zoneinfo/posix/Asia/Kolkata LANG=zh-Hans_CN@currency=EUR", "[TZ=Asia/Kolkata LANG=zh_CN.UTF-8] 2"},
		{"toolbox", "TZ=CET-1CEST,M3.5.0,M10.5.0/3 LANG=sr-Latn-RS", "[TZ=CET-1CEST,M3.5.0,M10.5.0/3 LANG=sr_RS.UTF-8@latin] 0"},
		{"toolbox", "TZ=UTC LANG=de_DE.ISO-8859-1 LC_COLLATE=C LC_CTYPE=UTF-8", "[LANG=de_DE.UTF-8 LC_COLLATE=C.UTF-8] 0"},
		{"toolbox", "TZ=UTC LANG=de_DE LC_TIME=zh_CN LC_ALL=POSIX", "[LANG=C.UTF-8] 0"},
		{"toolbox", "TZ=../../../etc/passwd LANG=en_DE.UTF-8 LC_TIME=../private", "[LANG=C.UTF-8] 0"},
		{"bare", "TZ=Asia/Kolkata LANG=de_DE.UTF-8", "[TZDIR=/etc/zoneinfo TZ=Asia/Kolkata LANG=C.UTF-8] 3"},
		{"musl", "TZ=UTC LANG=de_DE.UTF-8", "[LANG=de_DE.UTF-8] 0"},
		{"generated", "TZ=Asia/Kolkata LANG=de_DE.UTF-8 LC_TIME=zh_CN.UTF-8", "[LANG=de_DE.UTF-8] 2"},
	} {
		p := &plan.Plan{Host: config.Project{}.Host(strings.Fields(c[1]))}
		p.AddEnv("LANG=C.UTF-8")
		r := region{Plan: p, standard: standard, own: cages[c[0]], musl: c[0] == "musl"}
		r.addHostZone()
		r.addLocale()
		if got := fmt.Sprint(p.Open.Env[1:], len(p.Open.Cage.Files)); got != c[2] {
			t.Errorf("%s in %s: got %s, want %s", c[1], c[0], got, c[2])
		}
	}
}
