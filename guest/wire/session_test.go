package wire

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestStringsNeedNotBeText(t *testing.T) {
	var got Strings
	sent := Strings{"a\xff", "", "\x00"}
	encoded, err := json.Marshal(sent)
	if err == nil {
		err = json.Unmarshal(encoded, &got)
	}
	if err != nil || !slices.Equal(got, sent) {
		t.Errorf("got %q: %v", got, err)
	}
}
