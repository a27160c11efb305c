package backends

import (
	"os"
	"regexp"
	"testing"
)

func TestTheManualSaysWhatEachBackEndHasRunOn(t *testing.T) {
	manual, err := os.ReadFile("../../docs/platforms.md")
	if err != nil {
		t.Fatal(err)
	}
	for name, record := range Records {
		if !regexp.MustCompile("(?m)^\\| `" + name + "` .*\\| " + regexp.QuoteMeta(record) + ` \|`).Match(manual) {
			t.Errorf("the row for %s in docs/platforms.md does not say %q", name, record)
		}
	}
	for _, backend := range All {
		if Records[backend.Name] == "" {
			t.Errorf("%s has no record", backend.Name)
		}
	}
}
