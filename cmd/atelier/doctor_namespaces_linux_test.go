package main

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestTheRemedyForNamespacesNamesTheSettingInTheWay(t *testing.T) {
	const limit, debian, ubuntu = "user/max_user_namespaces", "kernel/unprivileged_userns_clone", "kernel/apparmor_restrict_unprivileged_userns"
	for want, values := range map[string]map[string]string{
		"max_user_namespaces=":        {limit: "0", ubuntu: "1"},
		"unprivileged_userns_clone=1": {limit: "15000", debian: "0"},
		"bwrap-userns-restrict":       {limit: "15000", debian: "1", ubuntu: "1"},
		"container":                   {limit: "15000", debian: "1", ubuntu: "0"},
	} {
		settings := fstest.MapFS{}
		for name, value := range values {
			settings[name] = &fstest.MapFile{Data: []byte(value + "\n")}
		}
		if got := namespacesRemedy(settings, bubblewrapProfile); !strings.Contains(got, want) {
			t.Errorf("%v: got %q", values, got)
		}
	}
}
