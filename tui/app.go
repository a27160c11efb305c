// Package tui is the terminal interface to a workstation: the sessions' terminals, with what
// they tried beside them.
//
// One app holds all state, and only Bubble Tea's update loop touches it. parts.go lists the panes,
// status segments, banners and start-up questions in order, and bindings.go lists the keys.
package tui

import (
	"context"
	"errors"
	"fmt"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

// Options says what to show, and to whom.
type Options struct {
	Client control.Client
	// Start is a session to open at the pane's size. Its options go for later sessions too.
	Start *control.StartRequest
	// Defaults holds the options for later sessions where there is no Start.
	Defaults control.StartRequest
	// Session is the id of the session to show first.
	Session string
	// Name is how others and the journal know this user.
	Name string
	// Watch is for someone who may not decide anything, nor type unless handed the keyboard.
	Watch bool
	// Remote is for someone on another machine: nothing on this one is read or opened for them.
	Remote bool
	// Prefix is the key before Atelier's own keys, if not the default.
	Prefix string
	// Notify is how the user is told that a session needs them: "bell" (the default), "desktop" or "off".
	Notify string
	// Sizes brings the window's new sizes, where the output is not a terminal that could say.
	Sizes <-chan tea.WindowSizeMsg
	// Sign signs commits with the keys of the user at this terminal, if there is one.
	Sign func(context.Context, []review.Unsigned) (map[string]string, error)
	// Grantable, if set, says whether a dropped folder is one that a cage can be given.
	Grantable func(path string) (bool, error)
	// Projects, if set, lists the user's other projects for the board. It is called off the update loop.
	Projects func() []Project
	// Board opens the board first, and BringBack the offer of the agents that a stop has ended.
	Board, BringBack bool
	// Demo is set where a demo plays.
	Demo *Demo
}

type app struct {
	Options
	parts
	ctx  context.Context
	send func(tea.Msg)

	state    control.State
	theme    theme
	method   ansi.Method // how the user's terminal measures text
	width    int
	height   int
	blurred  bool // the user's terminal does not have the keyboard
	prefixed bool // the prefix was the last key

	slots   []*slot // the sessions on show: one, or two side by side
	slot    *slot   // the one that has the keyboard, or had it last
	focused pane    // nil while a slot has the keyboard
	zoomed  bool
	// detached has a channel for each session, which is closed when its latest attachment has ended.
	detached map[string]chan struct{}

	starts     []*start // the sessions that this user has asked for and that do not run yet
	first      *start   // that of Options.Start, if any; the interface closes if it fails
	firstBegun bool
	// killedLast is the session whose end made the user leave. An older list that still has it may arrive meanwhile.
	killedLast   string
	setupOffered bool
	interrupted  []control.Session // agents of an earlier workstation, which can be brought back

	overlays []*overlay
	board    *board // nil unless it is open
	// otherProjects are those that run, as they were at surveyedAt.
	otherProjects []*surveyed
	surveyedAt    time.Time
	timeline      *timelineView // the one that was opened last
	notice        notice
	pointer       pointer
	copyOffer     copyOffer
	rang          struct{ bell, desktop time.Time }
	pressed       map[rune]bool // keys whose press went to a session
	lastPress     time.Time     // of the last key that went to no session

	layout layout
	chrome *chrome // all but the terminals, as last drawn; nil when it may have changed
	err    error
}

// Run shows the interface until the user leaves. It returns what to tell them afterwards.
func Run(ctx context.Context, options Options, program ...tea.ProgramOption) (farewell []string, err error) {
	options.Prefix, err = parsePrefix(options.Prefix)
	if err != nil {
		return nil, err
	}
	if options.Remote {
		options.Watch = true
	}
	if options.Watch {
		options.Client = control.AsVisitor(options.Client, options.person())
	}
	running, cancel := context.WithCancel(ctx)
	defer cancel() // hangs up every call, which cancels the starts in progress
	a := newApp(running, options)
	p := tea.NewProgram(a, append(program, tea.WithContext(ctx), tea.WithFPS(120))...)
	a.send = p.Send
	go a.forwardSizes()
	_, err = p.Run()
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	return a.farewell(), a.err
}

func newApp(ctx context.Context, options Options) *app {
	a := &app{Options: options, ctx: ctx, theme: newTheme(), pressed: map[rune]bool{}, detached: map[string]chan struct{}{}}
	a.state.Phase = control.Booting
	a.slot = &slot{}
	a.slots = []*slot{a.slot}
	a.assemble()
	if a.Start != nil {
		a.first = a.newStart(*a.Start)
		a.slot.await(a.first)
	}
	return a
}

func (a *app) forwardSizes() {
	for {
		select {
		case size := <-a.Sizes:
			a.send(size)
		case <-a.ctx.Done():
			return
		}
	}
}

// Init asks for the terminal's colours, and starts to follow the workstation.
func (a *app) Init() tea.Cmd {
	var board tea.Cmd
	if a.Board {
		board = a.showBoard()
	}
	return tea.Batch(tea.RequestForegroundColor, tea.RequestBackgroundColor, a.watchWorkstation, a.tick(), board, a.findInterrupted(a.BringBack))
}

// watchWorkstation passes the workstation's updates to the update loop, and quits when they end.
func (a *app) watchWorkstation() tea.Msg {
	request := control.WatchRequest{Name: a.Name, Decides: !a.Watch}
	err := control.Follow(a.ctx, a.Client, request, func(update control.Update) { a.send(update) })
	return task(func() tea.Cmd {
		if a.state.Phase == control.Failed {
			return a.quit(errors.New(escape.Block(a.state.Detail)))
		}
		if !a.hasState() {
			return a.quit(err)
		}
		if a.Remote { // a stop ends the invitation first, so a visitor cannot tell which it was
			return a.quit(errors.New("the owner has stopped the workstation, or ended your visit"))
		}
		if a.state.Phase == control.Stopped {
			return a.leave() // no failure, and the farewell says so
		}
		return a.quit(fmt.Errorf("the workstation has crashed, or closed this connection (%w); `atelier attach` offers to bring back its agents", err))
	})
}

// hasState reports whether an update from the workstation has arrived.
func (a *app) hasState() bool { return a.state.Project != "" }

// tick redraws once a second, for whatever shows an age or waits for a time.
// An open board asks the other projects first, so that one redraw serves for both.
func (a *app) tick() tea.Cmd {
	again := func() tea.Cmd {
		a.followSessions()
		return a.tick()
	}
	if a.Projects == nil || a.board == nil && time.Since(a.surveyedAt) < surveyGap {
		return a.after(time.Second, again)
	}
	return a.delayed(time.Second, a.refreshOthers(again))
}

func (a *app) leave() tea.Cmd { return tea.Quit }

// quit leaves with an error. Only the first is kept.
func (a *app) quit(err error) tea.Cmd {
	if a.err == nil {
		a.err = err
	}
	return tea.Quit
}

// Update handles one message.
func (a *app) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	// Most messages are keys for a session or pictures of it. They need no new layout or chrome.
	if cmd, handled := a.updateTerminal(msg); handled {
		return a, cmd
	}
	cmd := a.update(msg)
	a.chrome = nil
	a.arrange()
	a.followBoard()
	return a, cmd
}

func (a *app) update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case task:
		return msg()
	case control.Update:
		return a.receive(msg)
	case tea.WindowSizeMsg:
		isFirst := a.width == 0
		a.width, a.height = max(msg.Width, 1), max(msg.Height, 1)
		if isFirst {
			return a.after(colorWait, a.startFirst)
		}
	case tea.KeyPressMsg:
		return a.press(msg)
	case tea.PasteMsg:
		return a.paste(msg.Content)
	case tea.MouseMsg:
		return a.mouse(msg)
	case tea.FocusMsg:
		a.blurred = false
		return tea.Batch(tea.RequestForegroundColor, tea.RequestBackgroundColor) // the theme may have changed meanwhile
	case tea.BlurMsg:
		a.blurred = true
	case tea.ColorProfileMsg:
		a.theme.profile = msg.Profile
	case tea.ForegroundColorMsg:
		a.theme.setForeground(msg.Color)
	case tea.BackgroundColorMsg:
		a.theme.setBackground(msg.Color)
		return a.startFirst()
	case tea.ModeReportMsg:
		// Bubble Tea measures by grapheme from here on, so this must too.
		if msg.Mode == ansi.ModeUnicodeCore && (msg.Value.IsSet() || msg.Value == ansi.ModeReset) {
			a.method = ansi.GraphemeWidth
		}
	}
	return nil
}
