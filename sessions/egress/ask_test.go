package egress

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
)

// ask sends a request in the background, and returns once it waits.
func (r *rig) ask(line, body string) <-chan reply {
	waiting := func() (n int) {
		for _, q := range r.gateway.Questions() {
			n += 1 + q.Behind
		}
		return n
	}
	before, answered := waiting(), make(chan reply, 1)
	go func() { answered <- r.send(line, body) }()
	r.until(line+" to wait", func() bool { return waiting() > before })
	return answered
}

func (r *rig) oldest() control.Question { return r.gateway.Questions()[0] }

func attended(t *testing.T) *rig {
	r := newRig(t, Policy{}, echo)
	r.gateway.SetAttended(true)
	return r
}

func TestOnceReleasesOnlyTheRequestShown(t *testing.T) {
	r := attended(t)
	first, second := r.ask("POST https://new.test/first", "body"), r.ask("GET https://new.test/second", "")
	shown := r.oldest()
	r.equal(fmt.Sprint(shown.Attempt.Path, shown.Behind, r.network()), "/first1")
	must(r.gateway.Answer(shown.ID, true, "me"))
	r.equal(strings.HasSuffix((<-first).body, "body"), true)
	r.equal(r.event("allow new.test:443 once").By, "me")

	_, err := r.gateway.Answer(shown.ID, true, "me") // a second press must not reach the next request
	r.equal(errors.Is(err, ErrAnswered), true)
	r.equal(r.oldest().Attempt.Path, "/second")
	must(r.gateway.Answer(r.oldest().ID, false, "me"))
	r.equal((<-second).status, 403)
	r.equal(len(r.gateway.Rules()), 0)
}

func TestNewRuleReleasesWhatItCovers(t *testing.T) {
	r := attended(t)
	read, write := r.ask("GET https://new.test/", ""), r.ask("PUT https://new.test/", "x")
	answer := allowing(control.RemedyFor(r.oldest().Attempt).Rule)
	r.session.Edit(func([]Entry) []Entry { return answer.Rules })
	r.equal((<-read).status, 200)
	r.equal(r.oldest().Attempt.Method, "PUT")
	r.gateway.SetAttended(false)
	r.equal(strings.Contains((<-write).body, "the user left"), true)
}

func TestUnansweredIsDenied(t *testing.T) {
	r := attended(t)
	r.gateway.askTimeout = 20 * time.Millisecond
	r.expect(403, "did not answer", "GET https://new.test/", "")
	r.event("ask new.test:443 default")
	r.event("deny new.test:443 unanswered")
	r.equal(fmt.Sprint(r.gateway.Questions(), r.network()), "[]")
}

func TestQuestionGoesWithItsProgram(t *testing.T) {
	r := attended(t)
	for port, sent := range map[string]string{"80": "GET / HTTP/1.1\r\nHost: new.test\r\n\r\n", "22": "SSH-2.0-x\r\n"} {
		conn := r.connect("new.test:" + port)
		must(conn.Write([]byte(sent)))
		r.until("a question", func() bool { return len(r.gateway.Questions()) == 1 })
		_ = conn.Close()
		r.event("deny new.test:" + port + " unanswered")
	}
}

func TestFloodCannotPushAQuestionAway(t *testing.T) {
	r := attended(t)
	real := r.ask("GET https://real.test/", "")
	id := r.oldest().ID
	var flood []<-chan reply
	for i := 1; i < MaxSessionQuestions; i++ {
		flood = append(flood, r.ask(fmt.Sprintf("GET http://flood%d.test/", i), ""))
	}
	for range MaxWaitingPerQuestion - 1 {
		flood = append(flood, r.ask("GET http://flood1.test/", ""))
	}
	r.expect(403, "too many questions", "GET http://more.test/", "")
	r.expect(403, "limit of 64 requests", "GET http://flood1.test/", "")
	r.equal(r.oldest().ID, id)
	must(r.gateway.Answer(id, true, "me"))
	r.equal((<-real).status, 200)
	r.gateway.SetAttended(false)
	for _, answered := range flood {
		r.equal((<-answered).status, 403)
	}
}

func TestQuestionNamesEveryBranchOfAPush(t *testing.T) {
	r := attended(t)
	line := func(text string) string { return fmt.Sprintf("%04x%s", len(text)+4, text) }
	one, zero := strings.Repeat("1", 40), strings.Repeat("0", 40)
	for body, want := range map[string]string{
		line(zero+" "+one+" refs/heads/fix\x00report-status") + line(one+" "+zero+" refs/heads/main") + "0000PACK": "push fix, delete main",
		strings.Repeat(line(zero+" "+one+" refs/heads/fix"), 1000) + "0000":                                        "push to branches that cannot all be shown",
	} {
		pushed := r.ask("POST https://git.test/team/repo.git/git-receive-pack", body)
		r.equal(r.oldest().Attempt.Args, want)
		must(r.gateway.Answer(r.oldest().ID, true, "me"))
		r.equal(strings.HasSuffix((<-pushed).body, body), true)
	}
}

func TestQuestionSaysHowLongACutPathIs(t *testing.T) {
	r := attended(t)
	path := "/?" + strings.Repeat("x", 4998)
	answered := r.ask("GET https://new.test"+path, "")
	r.equal(r.oldest().Attempt.Path, path[:maxField]+"… (5000 bytes)")
	must(r.gateway.Answer(r.oldest().ID, false, "me"))
	<-answered
}

// giveUp sends a request, and hangs up once it waits.
func (r *rig) giveUp(host, path string) control.Question {
	conn := r.connect(host + ":80")
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", path, host)
	var asked control.Question
	isListed := func(gaveUp bool) func() bool {
		return func() bool {
			questions := r.gateway.Questions()
			at := slices.IndexFunc(questions, func(q control.Question) bool {
				return q.Attempt.Target == host+":80" && q.Attempt.Path == path && q.GaveUp == gaveUp
			})
			if at >= 0 {
				asked = questions[at]
			}
			return at >= 0
		}
	}
	r.until("the question", isListed(false))
	_ = conn.Close()
	r.until("the program to be gone", isListed(true))
	return asked
}

func TestAPatientQuestionWaitsForAnyone(t *testing.T) {
	r := newRig(t, Policy{Patient: true}, echo)
	r.gateway.askTimeout = time.Nanosecond
	answered := r.ask("GET https://new.test/", "")
	r.gateway.SetAttended(false)
	r.equal(r.oldest().Expires.IsZero(), true)
	must(r.gateway.Answer(r.oldest().ID, true, "me"))
	r.equal((<-answered).status, 200)
}

func TestALateOnceCoversOneIdenticalRequest(t *testing.T) {
	r := newRig(t, Policy{Patient: true}, echo)
	first := r.giveUp("new.test", "/a")
	r.equal(r.giveUp("new.test", "/a").ID, first.ID) // a loop of retries does not take it from under the user
	must(r.gateway.Answer(first.ID, true, "me"))
	r.equal(r.network(), "")

	other := r.giveUp("new.test", "/a?b")
	r.expect(200, "", "GET http://new.test/a", "")
	again := r.giveUp("new.test", "/a")
	_, err := r.gateway.Answer(other.ID, true, "me")
	r.equal(errors.Is(err, ErrAnswered), true)

	r.locked(func() { r.gateway.lateOnceTime = -time.Second })
	must(r.gateway.Answer(again.ID, true, "me"))
	r.giveUp("new.test", "/a")
	r.session.Edit(func([]Entry) []Entry { return allowing("http://new.test").Rules })
	r.equal(len(r.gateway.Questions()), 0)
}

func TestQuestionsThatWereLeftHaveALimitOfTheirOwn(t *testing.T) {
	r := newRig(t, Policy{Patient: true}, echo)
	for i := range MaxLeftQuestions {
		r.giveUp(fmt.Sprint("n", i, ".test"), "/")
	}
	r.expect(403, "which is the limit", "GET http://more.test/", "")
	r.session.Close(0)
	r.equal(len(r.gateway.Questions()), 0)
}

func TestALateAnswerNeverCoversWhatIsAskedEachTime(t *testing.T) {
	eachTime := func(rule.Request, *http.Request) Inspection { return Inspection{Ask: "push"} }
	r := newRig(t, Policy{Patient: true, Inspectors: []Inspector{eachTime}}, echo)
	conn := r.connect("new.test:80")
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: new.test\r\n\r\n")
	r.until("the question", func() bool { return len(r.gateway.Questions()) == 1 })
	_ = conn.Close()
	r.until("the question to go", func() bool { return len(r.gateway.Questions()) == 0 })
}
