package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhichSideOfACopyIsInACage(t *testing.T) {
	for _, c := range [][4]string{
		{"linux", "1:/tmp/a:b", ".", "1 /tmp/a:b . out"},
		{"linux", "./a:b", "12:", "12  ./a:b in"},
		{"linux", "notes.txt:old", "1:x/", "1 x/ notes.txt:old in folder"},
		{"linux", "1:dist/.", "out", "1 dist/. out out contents"},
		{"linux", "1:", "out", "1  out out contents"},
		{"linux", "C:x", "1:x", "on this machine"},
		{"linux", "a", "b", "in a cage"},
		{"linux", "1:a", "-", "no stream"},
		{"windows", `C:\Users\a.txt`, "1:a", `1 a C:\Users\a.txt in`},
		{"windows", "1:a", "d:out", "1 a d:out out"},
		{"windows", "1:a", `\\?\C:\out`, `1 a \\?\C:\out out`},
		{"windows", "C:/a", `D:\b`, "in a cage"},
	} {
		r, err := parseCopy(c[1], c[2], c[0])
		got := fmt.Sprint(r.Session, " ", r.Cage, " ", r.Host, map[bool]string{true: " out", false: " in"}[r.Out],
			map[bool]string{true: " contents"}[r.Contents], map[bool]string{true: " folder"}[r.IntoFolder])
		if err == nil && got != c[3] || err != nil && !strings.Contains(err.Error(), c[3]) {
			t.Errorf("%q: got %q, %v", c, got, err)
		}
	}
}
