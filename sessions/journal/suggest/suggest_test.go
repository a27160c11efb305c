package suggest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

func parse(text string) rule.Rule {
	r, err := rule.Parse(text)
	if err != nil {
		panic(err)
	}
	return r
}

func decided(action, text string) event.Event {
	return event.Event{Kind: event.Operator, Action: action, Rule: text}
}

// allowed takes "METHOD HOST/PATH".
func allowed(by, line string) event.Event {
	method, target, _ := strings.Cut(line, " ")
	host, path, _ := strings.Cut(target, "/")
	return event.Event{Kind: event.Egress, Verdict: event.Allow, Rule: by, Protocol: "https", Method: method, Target: host + ":443", Path: "/" + path}
}

func with(e event.Event, change func(*event.Event)) event.Event {
	change(&e)
	return e
}

func learn(lasting []config.LastingRule, events ...event.Event) Policy {
	l := NewLearner(lasting)
	for _, e := range events {
		l.Add(e)
	}
	return l.Policy([]string{"go"})
}

func TestWhatIsSuggested(t *testing.T) {
	const host, web, starred = "a.test", "GET,HEAD *", "GET =a.test/v/*/x"
	reads := func(by string, paths ...string) []event.Event {
		events := []event.Event{decided("allow", by)}
		for _, path := range paths {
			events = append(events, allowed(by, "GET a.test"+path))
		}
		return events
	}
	changed := func(change func(*event.Event)) []event.Event {
		return append(reads(host), with(allowed(host, "GET a.test/x"), change))
	}
	for name, c := range map[string]struct {
		events []event.Event
		want   string
	}{
		"few paths":            {reads(host, "/a?q", "/a", "/b/"), "[{GET =a.test/a 2} {GET =a.test/b/ 1}]"},
		"many paths":           {reads(host, "/doc/a", "/doc/b", "/doc/c/d", "/doc/e", "/doc"), "[{GET a.test/doc 5}]"},
		"no common folder":     {reads(host, "/doc1", "/doc2", "/doc3", "/doc4"), "[{GET a.test 4}]"},
		"the whole web":        {reads(web, "/a"), "[]"},
		"an exact rule":        {reads(starred, "/v/1/x", "/v/2/x", "/v/3/x", "/v/4/x"), "[{" + starred + " 4}]"},
		"a clone":              {reads(host, "/app/info/refs?service=git-upload-pack"), "[{GIT-FETCH a.test/app 1}]"},
		"half of a clone":      {reads("GET a.test", "/app/info/refs?service=git-upload-pack"), "[{GET a.test 1}]"},
		"a masked path":        {reads(host, "/bot********/send"), "[{a.test 1}]"},
		"a path that was cut":  {reads(host, "/aaa… (9000 bytes)"), "[{a.test 1}]"},
		"a flood":              {changed(func(e *event.Event) { e.Flood, e.Count = true, 70 }), "[{a.test 70}]"},
		"a vendor's fetch":     {changed(func(e *event.Event) { e.Action = event.ByVendor }), "[{a.test 1}]"},
		"a request still open": {changed(func(e *event.Event) { e.Action = event.StillOpen }), "[]"},
		"a name never dialled": {changed(func(e *event.Event) { e.Protocol, e.Routine = "dns", true }), "[]"},
		"a rule that is gone":  {append(reads(host, "/a"), decided("remove-rule", host)), "[]"},
		"a flag or a preset":   {reads(host, "/a")[1:], "[]"},
		"once":                 {reads(event.AllowedOnce, "/1", "/2", "/3", "/4")[1:], "[{GET =a.test/1 1} {GET =a.test/2 1} {GET =a.test/3 1} {GET =a.test/4 1}]"},
		"a push": {[]event.Event{with(allowed(event.AllowedOnce, "POST a.test/app/git-receive-pack"),
			func(e *event.Event) { e.Args = "push main" })}, "[]"},
	} {
		if got := fmt.Sprint(learn(nil, c.events...).Allow); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestLastingRulesAndRegistries(t *testing.T) {
	got := learn([]config.LastingRule{
		{Rule: parse("saved.test"), Source: config.FromUser}, {Rule: parse("idle.test"), Source: config.FromUser},
		{Rule: parse("file.test"), Source: config.FromProject}, {Rule: parse("no.test"), Deny: true, Source: config.FromUser},
	},
		allowed("saved.test", "PUT saved.test/x"), allowed(event.AllowedOnce, "GET file.test/x"), allowed(event.AllowedOnce, "GET no.test/x"),
		allowed(event.AllowedOnce, "GET 192.0.2.1/x"), decided("allow", "registry npm"), decided("allow", "registry go"))
	if want := "{[{PUT =saved.test/x 1}] [npm] [{GET =192.0.2.1/x 1}] [{idle.test saved} {file.test atelier.toml}]}"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestALineThatIsNeededIsNotCalledUnused(t *testing.T) {
	got := learn([]config.LastingRule{{Rule: parse("PUT =a.test/x"), Source: config.FromUser}}, allowed(event.AllowedOnce, "PUT a.test/x"))
	if len(got.Allow) != 1 || len(got.Unused) != 0 {
		t.Errorf("got %v", got)
	}
}

func TestSuggestionCoversWhatWasUsedAndNothingBeyondTheGrant(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	anyRequest := func(by string) (event.Event, rule.Request) {
		e := allowed(by, pick("GET", "HEAD", "POST")+" "+pick("a.test", "b.a.test")+pick("/x", "/x", "/y", "/x.git")+pick("", "/1", "/2", "/%2A", "/..", "/a b")+
			pick("", "/", "/z", "/info/refs?service=git-upload-pack", "/git-upload-pack"))
		e.Protocol, e.Args = pick("https", "https", "http"), pick("", "", "", event.SendsBody)
		q, _ := control.RequestOf(e)
		return e, q
	}
	for range 300 {
		granted := parse(pick("", "GET ", "GET,HEAD ", "GET,PUT ", "GIT-FETCH ") + pick("a.test", "*.a.test", "https://a.test", "a.test/x", "=a.test/x/*/z"))
		events, used := []event.Event{decided("allow", granted.String())}, []rule.Request{}
		for range random.IntN(60) {
			if e, q := anyRequest(granted.String()); granted.Allows(q) {
				events, used = append(events, e), append(used, q)
			}
		}
		lines := learn(nil, events...).Allow
		covers := func(q rule.Request) bool {
			return slices.ContainsFunc(lines, func(line Line) bool { return parse(line.Rule).Allows(q) })
		}
		for _, q := range used {
			if !covers(q) {
				t.Fatalf("from %s, %v lacks %+v", granted, lines, q)
			}
		}
		for range 50 {
			if _, q := anyRequest(""); covers(q) && !granted.Allows(q) {
				t.Fatalf("from %s, %v also allows %+v", granted, lines, q)
			}
		}
	}
}
