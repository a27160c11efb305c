package tui

import (
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// parts are the pieces of the interface that have state of their own, and the order they appear in.
type parts struct {
	egress     *egressPane
	denials    *denialsPane
	alerts     *alerts
	workspaces *workspaces
	ports      *ports
	installs   *installs
	trust      *trust
	notes      *notes
	presenter  *presenter // nil unless a demo plays

	// bindings are the keys that follow the prefix.
	bindings []binding
	// panes are beside the terminal, from top to bottom.
	panes []pane
	// reminders and then facts fill the right of the status line. Reminders give way to the
	// sessions' tabs, the leftmost first. Facts only get shorter.
	reminders, facts []func() segment
	// banners are lines below the status line. They take rows from the terminal, so they suit what
	// is rare and lasts.
	banners []func(width int) []string
	// startSteps come before a session is asked for. Most may put a question to the user.
	startSteps []startStep
}

// pane is a framed view beside the terminal. Its lines are styled text, and are cut to fit.
type pane interface {
	// heading returns the pane's name, and a note for the other end of its top border.
	heading() (name, note string)
	view(width, height int, focused bool) []string
	// keys are in force while the pane has the keyboard.
	keys() []binding
	// point reports a click on a row of the view, or the wheel moving by some rows.
	point(row, wheel int)
}

// assemble makes the parts and puts them in order.
func (a *app) assemble() {
	a.egress = newEgressPane(a)
	a.denials = newDenialsPane(a)
	a.alerts = &alerts{app: a}
	a.workspaces = &workspaces{app: a, dismissedPauses: map[string]bool{}}
	a.ports = &ports{app: a}
	a.installs = &installs{app: a}
	a.trust = &trust{app: a}
	a.notes = newNotes(a)
	if a.Demo != nil {
		a.presenter = &presenter{app: a}
	}

	for _, group := range a.prefixKeys() {
		a.bindings = append(a.bindings, group.keys...)
	}
	a.panes = []pane{a.egress.list, a.denials.list}
	a.reminders = []func() segment{
		a.peopleSegment,
		a.oldKernelSegment,
		a.interruptedSegment,
		a.trust.segment,
		a.workspaces.secretsSegment,
		a.ports.segment,
		a.installs.segment,
		a.workspaces.elsewhereSegment,
		a.questionsElsewhereSegment,
	}
	a.facts = []func() segment{
		a.workspaces.changesSegment,
		a.egress.wholeWebSegment,
		a.alerts.debuggingSegment,
		a.copyOfferSegment,
		a.alerts.countSegment,
		a.keyboardSegment,
		a.egress.waitingSegment,
	}
	a.banners = []func(int) []string{
		a.demoBanner, // first, so that no other banner moves it
		a.alerts.banner,
		a.workspaces.banner,
		a.egress.rulesBanner,
		a.notes.banner,
	}
	a.startSteps = []startStep{
		a.workspaces.chooseForStart,
		a.reserveSlot,
		a.trust.askBeforeStart,
		a.askAboutFolders,
		a.confirmAddresses,
		a.offerSetup,
	}
}

// receive passes an update from the workstation to each part. None of them may open an overlay
// for it: that would take the keys that the user is typing for the agent.
func (a *app) receive(update control.Update) tea.Cmd {
	before := a.state
	a.state = update.State
	a.state.Sessions = servicesLast(a.state.Sessions)

	a.followSessions()
	a.notes.sayLatest()
	if update.Meanwhile != "" {
		a.notice = notice{text: a.theme.info.Render(escape.Line(update.Meanwhile)), until: time.Now().Add(3 * noticeTime)}
	}
	a.egress.receive(update.Events)
	a.denials.receive(update.Events)
	a.installs.receive(update.Events)
	return tea.Batch(
		a.alerts.receive(update.Events),
		a.workspaces.refreshChanges(),
		a.followTimeline(update.Events),
		a.ringForQuestion(before),
		a.ringForSessions(before),
		a.beginDemo(),
	)
}

// farewell returns the lines to print once the interface has closed.
func (a *app) farewell() []string {
	if a.state.Phase == control.Stopped && a.err == nil {
		return slices.DeleteFunc([]string{a.stoppedFarewell(), a.workspaces.farewell()}, isEmpty)
	}
	lines := []string{
		a.alerts.farewell(),
		a.workspaces.farewell(),
		a.cancelledStarts(),
		a.stillRunning(),
	}
	return slices.DeleteFunc(lines, isEmpty)
}
