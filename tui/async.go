package tui

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
)

// task is a message that carries its own handling, which runs on the update loop.
type task func() tea.Cmd

// background runs work off the update loop, and then passes its result to done on the loop.
// Work may read the app's Options and context, which never change, and nothing else of it.
func background[T any](work func() (T, error), done func(T, error) tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		result, err := work()
		return task(func() tea.Cmd { return done(result, err) })
	}
}

// orFail returns a function for background that shows the error, or else calls done if that is set.
func orFail[T any](a *app, done func(T) tea.Cmd) func(T, error) tea.Cmd {
	return func(result T, err error) tea.Cmd {
		switch {
		case err != nil:
			return a.fail(err)
		case done == nil:
			return nil
		}
		return done(result)
	}
}

// ifStillHere drops an answer that comes after the user has gone elsewhere. A view that opened then would take their keys.
func ifStillHere[T any](a *app, done func(T) tea.Cmd) func(T) tea.Cmd {
	top, focused := a.topOverlay(), a.focused
	return func(result T) tea.Cmd {
		if a.topOverlay() != top || a.focused != focused {
			return nil
		}
		return done(result)
	}
}

// method is one of the workstation's methods, such as control.Kill.Call.
type method[Request, Reply any] = func(context.Context, control.Client, Request) (Reply, error)

// try calls a method in the background, and leaves a failure to done.
func try[Request, Reply any](a *app, m method[Request, Reply], request Request, done func(Reply, error) tea.Cmd) tea.Cmd {
	return background(func() (Reply, error) { return m(a.ctx, a.Client, request) }, done)
}

// call calls a method in the background, and shows a failure. Done may be nil.
func call[Request, Reply any](a *app, m method[Request, Reply], request Request, done func(Reply) tea.Cmd) tea.Cmd {
	return try(a, m, request, orFail(a, done))
}

// spawn runs work in a goroutine. A panic there moves to the update loop, where Bubble Tea
// restores the terminal before it reports one.
func (a *app) spawn(work func()) {
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				report := fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
				a.send(task(func() tea.Cmd { panic(report) }))
			}
		}()
		work()
	}()
}

// after runs then on the update loop once the delay has passed, unless the interface closes first.
func (a *app) after(delay time.Duration, then task) tea.Cmd {
	return a.delayed(delay, func() tea.Msg { return then })
}

// delayed is after for a command, which runs off the update loop.
func (a *app) delayed(delay time.Duration, cmd tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		select {
		case <-time.After(delay):
			return cmd()
		case <-a.ctx.Done():
			return nil
		}
	}
}
