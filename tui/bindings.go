package tui

import (
	"cmp"
	"slices"
	"strings"

	"atelier/sessions/control"

	tea "charm.land/bubbletea/v2"
)

// binding declares a key once, for dispatch, the hint bar, the help view and the manual.
type binding struct {
	// keys holds names as Bubble Tea prints them, with spaces between: "j down".
	keys string
	// label stands for the keys where they are too many to list.
	label string
	// hint is a word or two for the hint bar, or empty to stay out of it.
	hint string
	// hintNow, if set, replaces the hint of a binding that outlasts the state which its hint depends on.
	hintNow func() string
	help    string
	// decides marks what someone who is only watching may not do.
	decides bool
	// when, if set, says whether the key applies now.
	when func() bool
	// whyNot is what the user is told who presses it when it does not.
	whyNot string
	run    func() tea.Cmd
	// runKey is for a binding that needs to know which of its keys was pressed.
	runKey func(key string) tea.Cmd
}

// do adapts an action that has nothing to wait for.
func do(action func()) func() tea.Cmd {
	return func() tea.Cmd {
		action()
		return nil
	}
}

// with adapts an action to an argument that is known when the key is declared.
func with[T any](action func(T) tea.Cmd, argument T) func() tea.Cmd {
	return func() tea.Cmd { return action(argument) }
}

// choose picks one of two wordings.
func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func (b binding) shownHint() string {
	if b.hintNow != nil {
		return b.hintNow()
	}
	return b.hint
}

func (b binding) shownKeys() string { return cmp.Or(b.label, b.keys) }

// firstKey stands for all of a binding's keys where there is room for one.
func (b binding) firstKey() string {
	first, _, _ := strings.Cut(b.shownKeys(), " ")
	return first
}

func (b binding) has(key string) bool { return slices.Contains(strings.Fields(b.keys), key) }

func (b binding) isSame(other binding) bool { return b.keys == other.keys && b.help == other.help }

func (b binding) applies() bool { return b.when == nil || b.when() }

// helpKey lists the keys, wherever Atelier has the keyboard.
const helpKey = "?"

// prefixKeys are the keys that follow the prefix, in the order of the help.
// Where tmux has a letter for something, it is the same one.
func (a *app) prefixKeys() []keyGroup {
	several := func() bool { return len(a.state.Sessions) > 1 }
	w := a.workspaces
	egressHelp := "Answer the oldest question, or go to the Egress pane"
	peopleHelp := "See who is here; hand over the keyboard, or revoke a visitor"
	if a.Watch {
		egressHelp = "Go to the Egress pane"
		peopleHelp = "See who is here"
	}
	return []keyGroup{
		{"sessions", []binding{
			{keys: "c", hint: "shell", help: "Open a shell in a new cage", decides: true, run: a.startShell},
			{keys: "C", help: "Run a command in a new cage", decides: true, run: a.askCommand},
			{keys: "g", hintNow: func() string { return choose(a.hasAgent(), "new agent", "") }, help: "Start another agent on a task, in a new workspace", decides: true, run: a.askTask},
			{keys: "t", help: "Open a second shell in this session's cage", decides: true, run: func() tea.Cmd { return a.joinCage(a.slot.session) }},
			{keys: ",", help: "Rename this session", decides: true, run: a.askRenameCurrent},
			{keys: "n", hint: "next", help: "Show the next session", when: several, whyNot: "There is no other session", run: with(a.showNeighbour, 1)},
			{keys: "p", help: "Show the previous session", when: several, whyNot: "There is no other session", run: with(a.showNeighbour, -1)},
			{keys: "1 2 3 4 5 6 7 8 9", label: "1–9", help: "Show that session, or else the tab in that place", runKey: a.showNumber},
			{keys: "w", hint: "board", help: "Show the board: every session of every project", run: a.showBoard},
			{keys: timelineKey, hintNow: func() string { return choose(a.hasAgent(), "timeline", "") }, help: "Show this session's timeline: its turns, tool calls and their effects", run: a.showCurrentTimeline},
			{keys: "j", hintNow: func() string { return choose(a.anotherNeedsUser(), "needs you", "") }, help: "Go to the next session that needs you, in any project", run: a.goToNextInNeed},
			{keys: "x", help: "End this session, or cancel its start", decides: true, run: a.askKillCurrent},
			{keys: "ctrl+r", help: "Restart this session with today's settings; an agent resumes its conversation", decides: true, run: a.askRestart},
			{keys: "b", help: "Bring back the agents that a stop or a crash has ended", decides: true, when: a.hasInterrupted, whyNot: "No agent waits to be brought back", run: a.askToBringBack},
		}},
		{"the window", []binding{
			{keys: "o right down", label: "o → ↓", hint: "focus", help: "Go to the next pane", run: do(a.focusNext)},
			{keys: "left up", label: "← ↑", help: "Go to the previous pane", run: do(func() { a.cycleFocus(-1) })},
			{keys: "z", hintNow: func() string { return choose(a.zoomed, "unzoom", "zoom") }, help: "Let this pane fill the window, or stop", run: do(func() { a.zoomed = !a.zoomed })},
			{keys: "%", help: "Show two sessions side by side, or one again", run: a.split},
			{keys: "[ pgup", hint: "scroll", help: "Scroll back", run: do(func() { a.scrollBack(a.slot, false) })},
			{keys: "/", help: "Search the scrollback", run: a.askSearch},
			{keys: "d", hint: "detach", help: "Leave. Sessions keep running; one that you are still starting is cancelled", run: a.leave},
			{keys: paletteKey, hint: "find", help: "Find an action by its words", run: a.showPalette},
			{keys: helpKey, hint: "help", help: "List the keys", run: a.showHelp},
		}},
		{"containment", []binding{
			{keys: "!", help: "List the alerts", run: a.alerts.list},
			{keys: "space", hintNow: func() string { return choose(a.alerts.paused(), "", "pause") }, help: "Pause everything: freeze the cages, cut egress and live apply", decides: true, run: a.alerts.pauseAll},
			{keys: "r", hint: "resume", help: "Resume after a pause", decides: true, when: a.alerts.paused, whyNot: "Nothing is paused", run: a.alerts.resume},
			{keys: "D", help: "Go to the denials", run: do(func() { a.focus(a.denials.list) })},
		}},
		{"workspaces", []binding{
			{keys: "a", hint: "changes", help: "Review the workspace's changes, and apply or discard them", decides: true, run: w.showCurrentChanges},
			{keys: "W", help: "List the workspaces, with their checkpoints and disk use", run: w.list},
			{keys: "+", help: "Open a shell in a new workspace", decides: true, run: w.startInNew},
			{keys: "F", help: "Fork the workspace, with its changes, ignored files and home", decides: true, run: func() tea.Cmd { return w.askFork(w.inView()) }},
			{keys: "L", help: "Turn live mode on or off", decides: true, run: func() tea.Cmd { return w.toggleLive(w.inView()) }},
			{keys: "I", help: "List what was left out of the workspace, and include it", decides: true, run: w.listOmissions},
			{keys: "B", help: "Decide about a workspace whose branch the project has left", decides: true, when: w.syncPaused, whyNot: "The project is on this workspace's branch", run: w.askAboutPause},
		}},
		{"the network", []binding{
			{keys: "e", hintNow: func() string { return choose(a.egress.canAnswer(), "answer", "") }, help: egressHelp, run: a.egress.answerOrFocus},
			{keys: "E", help: "List the egress rules, to add or remove one", decides: true, run: a.egress.listRules},
			{keys: "P", help: "Publish a cage's port on this machine's localhost, or stop", decides: true, run: a.ports.list},
			{keys: "H", help: "Open a port of this machine's localhost to this session", decides: true, run: a.askHostPort},
			{keys: "T", help: "Review the project's atelier.toml, and accept it", decides: true, run: a.trust.askAgain},
		}},
		{"clipboard and people", []binding{
			{keys: "u", hint: "links", help: "List the URLs on screen, to open or copy one", run: a.listLinks},
			{keys: "y", help: "See what a program has offered to copy, and accept it", run: a.askCopy},
			{keys: "v", help: "Copy the clipboard's image into the cage, and paste its path", decides: true, run: a.pasteImage},
			{keys: "s", help: peopleHelp, run: a.listPeople},
		}},
	}
}

// prefixBinding returns what a key does after the prefix.
func (a *app) prefixBinding(key string) binding {
	b, _ := find(a.bindings, func(b binding) bool { return b.has(key) })
	return b
}

// paneKeys apply in every side pane, unless it has its own use for them.
func (a *app) paneKeys() []binding {
	return []binding{
		{keys: "tab", help: "Go to the next pane", run: do(a.focusNext)},
		{keys: "esc", hint: "back", help: "Go back to the terminal", run: do(func() { a.focus(nil) })},
		a.paletteBinding(),
		{keys: helpKey, hint: "help", help: "List the keys", run: with(a.showHelpOn, paneGroup)},
	}
}

// endedKeys apply in a slot with no program to take keys.
func (a *app) endedKeys() []binding {
	exited := func() bool {
		session, _ := a.current()
		return session.State == control.Exited
	}
	const notEnded = "That is for a session that has ended"
	return []binding{
		{keys: "enter", hint: choose(a.isLast(a.slot.session), "close and leave", "close"), help: "Close the session", decides: true, when: exited, whyNot: notEnded, run: a.askKillCurrent},
		{keys: "ctrl+r", hint: "restart", help: "Start it again; an agent resumes its conversation", decides: true, when: exited, whyNot: notEnded, run: a.askRestart},
		{keys: timelineKey, hint: choose(exited(), "timeline", ""), help: "Show the session's timeline", run: a.showCurrentTimeline},
		{keys: "c", hint: "new shell", help: "Open a shell in a new cage", decides: true, run: a.startShell},
		{keys: "tab", hint: "focus", help: "Go to the next pane", run: do(a.focusNext)},
		{keys: "q", hint: "leave", help: "Leave Atelier", run: a.leave},
		a.paletteBinding(),
		{keys: helpKey, hint: "help", help: "List the keys", run: a.showHelp},
	}
}

// toEnd is further than any list or text is long.
const toEnd = 1 << 30

// movementKeys move through any list or text.
func movementKeys(page func() int, move func(by int)) []binding {
	return []binding{
		{keys: "j down", help: "Move down", run: do(func() { move(1) })},
		{keys: "k up", help: "Move up", run: do(func() { move(-1) })},
		{keys: "pgdown ctrl+f", help: "Move a page down", run: do(func() { move(page()) })},
		{keys: "pgup ctrl+b", help: "Move a page up", run: do(func() { move(-page()) })},
		{keys: "g home", help: "Go to the start", run: do(func() { move(-toEnd) })},
		{keys: "G end", help: "Go to the end", run: do(func() { move(toEnd) })},
	}
}
