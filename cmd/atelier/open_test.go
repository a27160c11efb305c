package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestSessionFlagsLeadAnAgentsArguments(t *testing.T) {
	for arguments, wanted := range map[string]string{
		"--allow a.test --offline --env=A=b -p --allow": "[--allow a.test --offline --env=A=b] [-p --allow]",
		"--continue --offline":                          "[] [--continue --offline]",
		"--agent reviewer":                              "[] [--agent reviewer]",
		"--offline -- --env x":                          "[--offline] [--env x]",
		"--allow":                                       "[--allow] []",
	} {
		if got := fmt.Sprint(splitFlags(strings.Fields(arguments))); got != wanted {
			t.Errorf("%s: got %s, want %s", arguments, got, wanted)
		}
	}
}
