//go:build linux

package sessions_test

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"atelier/guest/rpc"
	"atelier/sessions"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/workspace/review"
	"atelier/vm/vmtest"
)

// declaredMethods reads the names of all methods from package control's source, so that a new one cannot be missed.
func declaredMethods() (names []string) {
	declaration := regexp.MustCompile(`(?:rpc\.Method|Bulk)\[.*\]\s+= "(.*)"`)
	for _, file := range must(filepath.Glob("control/*.go")) {
		for _, match := range declaration.FindAllSubmatch(must(os.ReadFile(file)), -1) {
			names = append(names, string(match[1]))
		}
	}
	slices.Sort(names)
	return names
}

// permitted returns the methods for which a client does not get the refusal. Every one has to be known.
func (r rig) permitted(client control.Client, refusal string) (names []string) {
	for _, name := range declaredMethods() {
		_, err := rpc.Method[json.RawMessage, json.RawMessage](name).Call(r.Context(), client, json.RawMessage("null"))
		r.lacks(err, "unknown method")
		if err == nil || !strings.Contains(err.Error(), refusal) {
			names = append(names, name)
		}
	}
	return names
}

func (r rig) invite(name string) control.Client {
	_, invitation, err := control.Invite.Open(r.Context(), r.Client, []string{name})
	r.check(err)
	r.Cleanup(func() { _ = invitation.Close() })
	// To claim to be the owner is to be a visitor.
	return control.AsVisitor(r.Client, control.Person{Name: name, Role: control.Owner})
}

func TestWhatOthersThanTheOwnerMayCall(t *testing.T) {
	r := start(t, options{})
	for _, client := range []control.Client{r.invite("ada"), control.AsVisitor(r.Client, control.Person{Role: control.Watcher})} {
		r.equal(r.permitted(client, "only the owner can do that"), "[attach effects mark timeline watch why]")
	}
}

func TestWhatWorksWithNoVM(t *testing.T) {
	r := newRig(t, options{})
	client, done, err := sessions.Connect(t.Context(), r.Project)
	r.check(err)
	r.equal(r.permitted(client, "no workstation is running"), "[accept add-folder add-packages add-rule answer-offer apply carry confirm-address copy-out discard effects file-turns folders forget-interrupted include interrupted mark-seen omissions past patch "+
		"pending-addresses pending-offer remove-folder remove-packages remove-rule review rollback rules screen-at show-commit timeline trust undo untrusted why withdraw-offer workspaces]")
	r.check(done())
	r.contains(errorOf(control.Apply.Call(t.Context(), client, review.Choice{})), "the workstation was stopped")
}

func TestDecisionsAreTheSameWithAndWithoutAVM(t *testing.T) {
	for _, name := range []string{"running", "stopped"} {
		t.Run(name, func(t *testing.T) {
			r := start(t, options{Files: map[string]string{config.FileName: "allow = [\"b.test\"]\n", "a.txt": "old\n"}})
			r.sh("write a.txt new; deny /opt/tool/x")
			if name == "stopped" {
				r.check(r.Stop())
			}
			client, done, err := sessions.Connect(t.Context(), r.Project)
			r.check(err)
			r.Client = client
			before := len(r.Events())

			ask(r, control.AddRule.Call, control.RuleRequest{Rule: "a.test"})
			ask(r, control.AddRule.Call, control.RuleRequest{Rule: "c.test", Deny: true})
			ask(r, control.RemoveRule.Call, control.RuleRequest{Rule: "c.test"})
			ask(r, control.Trust.Call, control.TrustRequest{Digest: ask(r, control.Untrusted.Call, control.Nothing{}).Digest})
			r.contains(ask(r, control.Rules.Call, control.Nothing{}), "a.test", "b.test")
			denial := r.event(func(e event.Event) bool { return e.Kind == event.Denial })
			r.contains(ask(r, control.Accept.Call, control.AcceptRequest{Seq: denial.Seq}), "writable")
			ask(r, control.AnswerOffer.Call, control.OfferAnswer{Offer: control.Offer{Setup: "make"}})
			ask(r, control.WithdrawOffer.Call, "me")
			ask(r, control.Apply.Call, ask(r, control.Review.Call, review.Request{}).All("me"))
			r.equal(r.projectFile("a.txt"), "new\n")
			ask(r, control.Undo.Call, review.Target{})
			r.equal(r.projectFile("a.txt"), "old\n")
			r.check(done())

			var actions []string
			for _, e := range r.Events()[before:] {
				if e.Kind == event.Operator {
					actions = append(actions, e.Action)
				}
			}
			r.equal(actions, "[allow deny remove-rule trust grant decline-offer decline-offer apply undo]")
		})
	}
}

// The clients here skip the interface's own courtesies, so only the workstation stands in their way.
func TestWhoMayType(t *testing.T) {
	typed := make(chan string, 1)
	r := start(t, options{Hypervisor: &vmtest.Hypervisor{Programs: map[string]vmtest.Program{"reader": func(p *vmtest.Process) int {
		read, _ := io.ReadAll(io.LimitReader(p.Stdin, 2))
		typed <- string(read)
		return 0
	}}}})
	id, other := r.Launch(onTerminal(r.Request("reader"))), r.Launch(onTerminal(r.Request()))
	console := r.Launch(onTerminal(control.StartRequest{Console: "me"}))
	attach := func(client control.Client, id string) error {
		return errorOf(control.Attach.Call(t.Context(), client, control.AttachRequest{Session: id}))
	}
	// paste returns once the workstation has dealt with the text.
	paste := func(client control.Client, text string) {
		stream := r.attach(client, id)
		r.check(stream.Send(control.Input{Paste: []byte(text)}))
		r.check(stream.Send(control.Input{History: true}))
		for !must(control.ReceivePicture(stream)).Scrolled {
			continue
		}
	}

	r.contains(attach(control.AsVisitor(r.Client, control.Person{Name: "ada"}), id), "not invited")
	visitor, watcher := r.invite("ada"), control.AsVisitor(r.Client, control.Person{Name: "ada", Role: control.Watcher})
	r.contains(errorOf(control.HandOver.Call(t.Context(), r.Client, control.Keyboard{Visitor: "ada", Session: id})), "must connect first")
	_, watching, err := control.Watch.Open(t.Context(), visitor, control.WatchRequest{Name: "the owner", Decides: true})
	r.check(err)
	defer watching.Close()
	r.equal(r.State().Company.Present, "[{ada visitor}]")
	r.contains(attach(visitor, console), "for the owner alone")
	ask(r, control.Mark.Call, control.MarkRequest{Seq: 1, By: "me"})
	must(control.Mark.Call(t.Context(), visitor, control.MarkRequest{Seq: 2, By: "the owner"}))
	r.event(func(e event.Event) bool { return e.Action == control.MarkAction && e.By == "ada" })

	paste(visitor, "x")
	ask(r, control.HandOver.Call, control.Keyboard{Visitor: "ada", Session: other})
	paste(visitor, "x")
	ask(r, control.HandOver.Call, control.Keyboard{Visitor: "ada", Session: id})
	paste(watcher, "x")
	paste(visitor, "a")
	ask(r, control.HandOver.Call, control.Keyboard{})
	paste(visitor, "x")
	paste(r.Client, "b")
	r.equal(receive(r, typed), "ab")

	ask(r, control.Revoke.Call, "ada")
	for err := error(nil); err == nil; { // the visitor's connections end
		_, _, err = watching.ReadFrame()
	}
	r.contains(attach(visitor, id), "not invited")
}

func TestAPastedFileReachesTheCage(t *testing.T) {
	r := start(t, options{})
	id := r.Launch(onTerminal(r.Request()))
	r.equal(must(control.SendFile(t.Context(), r.Client, id, "a.png", strings.NewReader("picture"))), "/tmp/a.png")
	r.equal(string(must(os.ReadFile(r.Guest().Tmp()+"/a.png"))), "picture")
	r.equal(r.event(func(e event.Event) bool { return e.Action == "paste-file" }).Sent, 7)
	if testing.Short() {
		return
	}
	_, err := control.SendFile(t.Context(), r.Client, id, "huge", io.LimitReader(zeros{}, control.MaxPastedFile+1))
	r.contains(err, "100 MB at most")
	r.equal(exists(r.Guest().Tmp()+"/huge"), false)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }
