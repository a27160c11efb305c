//go:build linux

package workspace

import (
	"context"
	"path/filepath"
	"reflect"
	"sync"
	"testing"

	"atelier/sessions/event"
	"atelier/sessions/workspace/review"
)

// describeAll prints the project, the state and the guest's disk.
func (r *rig) describeAll() string { return sh(r, r.top, describeTree) }

// Each exported method is found by reflection, so that a new one is tested too.
func TestAClosedProjectDoesNothing(t *testing.T) {
	r := quickRig(t, someFiles)
	r.agent("echo agent >b; echo agent >c")
	r.apply("c")
	choice := choiceOf(r.review())
	r.Close()
	before := r.describeAll()

	given := map[reflect.Type]any{reflect.TypeFor[context.Context](): r.ctx, reflect.TypeOf(choice): choice}
	given[reflect.TypeFor[[]string]()] = []string{filepath.Join(r.folder, "b")}
	refusals := 0
	for method, value := range reflect.ValueOf(r.Project).Methods() {
		var args []reflect.Value
		for in := range value.Type().Ins() {
			arg := reflect.New(in).Elem()
			if given[in] != nil {
				arg.Set(reflect.ValueOf(given[in]))
			}
			args = append(args, arg)
		}
		for _, result := range value.Call(args) {
			if result.Type() == reflect.TypeFor[error]() {
				expect(t, method.Name, result.Interface(), any(ErrClosed))
				refusals++
			}
		}
	}
	expect(t, "many methods were tried", refusals > 10, true)
	expect(t, "Leave", r.Leave(r.ctx, r.name, "1").Problem, ErrClosed.Error())
	expect(t, "on disk", r.describeAll(), before)
}

func TestCloseWaitsForAnApplyThatIsWriting(t *testing.T) {
	r := quickRig(t, someRepo)
	r.agent("echo agent >b; echo agent >c; git commit -qam agent")
	choice := choiceOf(r.review())
	closing := make(chan struct{})
	r.crashPoint = sync.OnceValue(func() error {
		close(closing)
		<-r.connected.Done() // Close has begun
		return nil
	})
	applied := make(chan error, 1)
	go func() {
		_, err := r.Apply(r.ctx, choice)
		applied <- err
	}()
	<-closing
	r.Close()
	expect(t, "once it is closed", r.user("cat b c;"+subjects), "agent\nagent\nagent first")
	check(t, <-applied)
	r.start()
	r.expectChanges("", 0)
	r.undo()
	r.expectChanges("M b, M c", 1)
}

// decisions returns each command that writes. All but carry have something to do.
func (r *rig) decisions() map[string]func(context.Context) error {
	r.agent("echo agent >b; echo agent >c")
	r.apply("c")
	choice := choiceOf(r.review())
	errorOf := func(_ any, err error) error { return err }
	return map[string]func(context.Context) error{
		"apply":    func(ctx context.Context) error { return errorOf(r.Apply(ctx, choice)) },
		"discard":  func(ctx context.Context) error { return errorOf(r.Discard(ctx, choice)) },
		"undo":     func(ctx context.Context) error { return errorOf(r.Undo(ctx, review.Target{})) },
		"rollback": func(ctx context.Context) error { return errorOf(r.Rollback(ctx, review.Target{})) },
		"carry":    func(ctx context.Context) error { return errorOf(r.Carry(ctx, review.Target{})) },
	}
}

func TestAHangUpBeforeTheFirstWriteChangesNothing(t *testing.T) {
	r := quickRig(t, someFiles)
	for name, decide := range r.decisions() {
		r.stallAJob()
		s, last := r.lastTurn()
		ctx, hangUp := context.WithCancel(r.ctx)
		failed := make(chan error)
		go func() { failed <- decide(ctx) }()
		r.awaitState(name+" to wait", func() bool { return s.queue.last != last })
		hangUp()
		expectIs(t, <-failed, context.Canceled)
		r.recover()
		expectIs(t, decide(ctx), context.Canceled)
		r.expectChanges("M b", 0)
		expect(t, "the project after "+name, r.user("cat b c"), "b\nagent")
	}
}

func (r *rig) lastTurn() (s *space, last chan struct{}) {
	r.background(func() {
		s = r.state.Spaces[r.name]
		last = s.queue.last
	})
	return s, last
}

func TestAHangUpAfterTheFirstWriteStopsNothing(t *testing.T) {
	r := quickRig(t, someRepo)
	r.agent("echo agent >b; git commit -qam agent")
	// hangingUp cancels its context at the first write to the project, or else at the first entry in the journal.
	hangingUp := func() context.Context {
		ctx, hangUp := context.WithCancel(r.ctx)
		r.background(func() {
			r.crashPoint = func() error { hangUp(); return nil }
			r.options.Record = func(e event.Event) {
				if e.Kind == event.Operator {
					hangUp()
				}
			}
		})
		return ctx
	}
	finished := func(ctx context.Context, err error) {
		t.Helper()
		check(t, err)
		expectIs(t, ctx.Err(), context.Canceled)
	}

	ctx := hangingUp()
	_, err := r.Apply(ctx, choiceOf(r.review()))
	finished(ctx, err)
	expect(t, "applied", r.user("cat b;"+subjects), "agent\nagent first")

	ctx = hangingUp()
	_, err = r.Undo(ctx, review.Target{})
	finished(ctx, err)
	expect(t, "undone", r.user("cat b;"+subjects), "b\nfirst")

	r.user("git checkout -qb moved $(git commit-tree -p main -m moved main^{tree})")
	ctx = hangingUp()
	_, err = r.Carry(ctx, review.Target{})
	finished(ctx, err)
	expect(t, "carried", r.agent("git branch --show-current;"+subjects), "moved\nagent moved first")

	ctx = hangingUp()
	_, err = r.Discard(ctx, choiceOf(r.review()))
	finished(ctx, err)
	expect(t, "discarded", r.agent("cat b;"+subjects), "b\nmoved first")

	r.agent("echo more >c")
	ctx = hangingUp()
	_, err = r.Rollback(ctx, review.Target{})
	finished(ctx, err)
	expect(t, "rolled back", r.agent("cat c"), "c")
}
