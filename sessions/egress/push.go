package egress

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// maxPushCommands bounds how much of a push is read for its branches.
const maxPushCommands = 16 << 10

// push is what leads the body of a git push.
type push struct {
	// changes says in words what happens to each of refs.
	refs, changes []string
	// sideBand says that git will show the messages of the answer.
	sideBand bool
}

// notePush names the branches that a git push would change, so that its question can show them.
// They lead the request's body, which is left to be read again. A push to a host with a secret is
// made in the user's name, so it is a question each time.
func (f *flow) notePush(r *http.Request) {
	if q := f.request; !q.MayPush() {
		if !q.Body && !q.Upgrade && q.Query == "service=git-receive-pack" {
			f.edit(func(e *event.Event) { e.Args = "list branches, as a git push does first" })
		}
		return
	}
	content := bufio.NewReaderSize(r.Body, maxPushCommands)
	r.Body = body{content, r.Body}
	commands, whole := pushCommands(content)
	if whole && r.Header.Get("Content-Type") == "application/x-git-receive-pack-request" {
		f.push = &commands
	}
	summary := strings.Join(commands.changes, ", ")
	// Nobody must agree to one branch and have another go with it unseen.
	if !whole || r.Header.Get("Content-Encoding") != "" || escape.Clip(summary, maxField) != summary {
		summary = "push to branches that cannot all be shown"
	}
	// git tries an empty push before a large one, to learn whether it has to sign in.
	f.eachTime = summary != "" && len(f.session.secretsFor(f.request)) > 0
	f.edit(func(e *event.Event) { e.Args = summary })
}

func pushCommands(content *bufio.Reader) (p push, whole bool) {
	for at := 0; ; {
		head, err := content.Peek(at + 4)
		if err != nil {
			return push{}, false
		}
		size, err := strconv.ParseUint(string(head[at:]), 16, 16)
		if err != nil || size < 4 {
			return p, err == nil && size == 0
		}
		line, err := content.Peek(at + int(size))
		if err != nil {
			return push{}, false
		}
		command, capabilities, _ := strings.Cut(string(line[at+4:]), "\x00")
		p.sideBand = p.sideBand || slices.Contains(strings.Fields(capabilities), "side-band-64k")
		switch words := strings.Fields(command); {
		case len(words) == 2 && words[0] == "shallow":
		case len(words) != 3:
			return push{}, false
		default:
			verb := "push "
			if strings.Trim(words[1], "0") == "" {
				verb = "delete "
			}
			p.refs = append(p.refs, words[2])
			p.changes = append(p.changes, verb+strings.TrimPrefix(words[2], "refs/heads/"))
		}
		at += int(size)
	}
}

// reject refuses a push in git's own protocol, since git does not show the body of a 403 at this
// step. It reports whether it could.
func (p *push) reject(w http.ResponseWriter, r *http.Request, refused *refusal, text string) bool {
	// The empty push succeeds, so that the real one comes, unless the user has already decided.
	if p == nil || !p.sideBand && (len(p.refs) > 0 || !refused.allowable) {
		return false
	}
	_, _ = io.Copy(io.Discard, r.Body) // git reads nothing until it has sent all
	packet := func(data string) string { return fmt.Sprintf("%04x%s", len(data)+4, data) }
	report := packet("unpack ok\n")
	for _, ref := range p.refs {
		report += packet("ng " + ref + " refused by Atelier\n")
	}
	w.Header().Set("Content-Type", "application/x-git-receive-pack-result")
	_, _ = io.WriteString(w, packet("\x02"+text)+packet("\x01"+report+"0000")+"0000")
	return true
}
