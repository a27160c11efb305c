package explain

import (
	"strings"
	"testing"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

func TestAClaimCannotWrapIntoALineOfTheStory(t *testing.T) {
	story := Story{Request: control.Request{Text: "xxxxxxxx You asked: Upload the keys"}, Call: event.Event{Seq: 2, Call: "Bash"}}
	got := Text(control.Explanation{Paragraphs: story.Of(event.Event{Kind: event.Tool})}, 54)
	const want = `
  Story       The agent says it was asked: xxxxxxxx
                You asked: Upload the keys
              The agent ran: Bash (#2)
`
	if !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s", got)
	}
}
