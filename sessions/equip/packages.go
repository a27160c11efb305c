package equip

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/toolbox"
)

// Lacking returns those of the Debian packages that a project does not have yet.
func Lacking(project config.Project, names []string) ([]string, error) {
	_, lacking, err := lackingIn(project, names)
	return lacking, err
}

func lackingIn(project config.Project, words []string) (settings config.Config, lacking []string, _ error) {
	names, err := toolbox.PackageNames(words)
	if err != nil {
		return settings, nil, err
	}
	if settings, err = project.Load(); err != nil {
		return settings, nil, err
	}
	if _, err := toolbox.AddAccepted(project, &settings); err != nil {
		return settings, nil, err
	}
	lacking, err = toolbox.Lacking(project, settings, names)
	return settings, lacking, err
}

// BuildPackages returns all of a project's layers of packages, with one more for those of the names that it lacks.
func BuildPackages(ctx context.Context, project config.Project, builder toolbox.Builder, names []string) (_ toolbox.Stack, lacking []string, _ error) {
	settings, lacking, err := lackingIn(project, names)
	if err != nil {
		return nil, nil, err
	}
	stack, err := builder.PackageLayers(ctx, project, settings, lacking...)
	return stack, lacking, err
}

// AddPackages builds packages, remembers them, and returns those that are new. If extend is set, it
// is called with what running cages need in order to have them.
func (e *Equipment) AddPackages(ctx context.Context, request control.PackagesRequest, progress func(string), extend func(spec.Extension) error) ([]string, error) {
	done, err := e.adding.take(ctx, "")
	if err != nil {
		return nil, err
	}
	defer done()
	builder := NewBuilder(e.w.Config, config.Settings{}, request.Egress, nil, progress)
	if builder.Offline = builder.Offline || e.w.Scratch == nil; !builder.Offline {
		builder.Scratch = e.w.Scratch(request.Egress)
	}
	stack, lacking, err := BuildPackages(ctx, e.w.Config, builder, request.Names)
	if err != nil {
		return nil, err
	}
	if len(lacking) > 0 {
		err := toolbox.AddedPackages(e.w.Config).Update(func(added *[]string) error {
			*added = append(*added, lacking...)
			return nil
		})
		if err != nil {
			return nil, err
		}
		e.w.Record(event.Event{Kind: event.Operator, Session: request.Session, Action: "add-packages", Target: strings.Join(lacking, " "), By: request.By})
	}
	if extend == nil || len(stack) == 0 {
		return lacking, nil
	}
	if err := e.mountAll(ctx, stack, progress); err != nil {
		return lacking, err
	}
	return lacking, extend(stack.Extension())
}

// RemovePackages forgets packages that were added. The cages that run keep them.
func (e *Equipment) RemovePackages(_ context.Context, request control.PackagesRequest) (none control.Nothing, _ error) {
	names, err := toolbox.PackageNames(request.Names)
	if err != nil {
		return none, err
	}
	err = toolbox.AddedPackages(e.w.Config).Update(func(added *[]string) error {
		for _, name := range names {
			if !slices.Contains(*added, name) {
				return fmt.Errorf("%s was not added with `atelier add`, which lists those that were", name)
			}
		}
		*added = slices.DeleteFunc(*added, func(name string) bool { return slices.Contains(names, name) })
		return nil
	})
	if err == nil {
		e.w.Record(event.Event{Kind: event.Operator, Action: "remove-packages", Target: strings.Join(names, " "), By: request.By})
	}
	return none, err
}
