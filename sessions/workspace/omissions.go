package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"atelier/guest/rpc"
	"atelier/sessions/event"
	"atelier/sessions/workspace/review"
)

// Omissions lists what stays out of the workspaces, and what goes in though it looks secret.
func (p *Project) Omissions(ctx context.Context, _ rpc.Nothing) ([]review.Omission, error) {
	c, err := p.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer c.end()
	if p.image == nil {
		return nil, errNoWorkspace
	}
	err = p.refresh(p.life)
	return p.omissions(), err
}

func (p *Project) omissions() (list []review.Omission) {
	for name, reason := range p.state.LeftOut {
		if !p.leftOut(name) {
			continue
		}
		if _, err := os.Lstat(p.hostPath(name)); err == nil {
			list = append(list, review.Omission{Path: name, Reason: string(reason)})
		}
	}
	names := slices.Collect(maps.Keys(p.state.Host))
	for i, file := range p.image.Files {
		if file.Secret {
			names = append(names, p.image.Names[i])
		}
	}
	for _, name := range union(slices.Values(names)) {
		if p.hostAt(name).Secret && p.index.has(name) && p.storedID(name) == "" {
			list = append(list, review.Omission{Path: name, Reason: string(Secret), Tracked: true})
		}
	}
	for _, filtered := range p.index.filtered {
		for name := range filtered {
			if p.storedID(name) != "" {
				list = append(list, review.Omission{Path: name, Reason: string(Filtered), Stored: true})
			}
		}
	}
	slices.SortFunc(list, func(a, b review.Omission) int {
		return cmp.Or(strings.Compare(b.Reason, a.Reason), strings.Compare(a.Path, b.Path))
	})
	return list
}

// News tells, once, of each repair, and of each file that was left out or looks secret.
func (p *Project) News() (news []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed() {
		return nil
	}
	news = p.takeNotes()
	ignored, secret, tracked, filtered := p.untoldOmissions()
	news = appendNews(news, ignored, "left out, as ignored by git: %s")
	news = appendNews(news, secret, "left out, as likely secrets: %s; `atelier workspace include PATH` lets one in")
	news = appendNews(news, filtered, "in the workspace only as git stores them, since your git filters them: %s; `atelier workspace include PATH` lets your copy in")
	return appendNews(news, tracked, "in the workspace because git tracks them, though they look secret: %s")
}

// untoldOmissions returns the omissions that it has not returned before.
func (p *Project) untoldOmissions() (ignored, secret, tracked, filtered []string) {
	if p.host.told == len(p.state.LeftOut)+1 {
		return nil, nil, nil, nil
	}
	p.host.told = len(p.state.LeftOut) + 1
	for _, omission := range p.omissions() {
		list := &ignored
		if omission.Tracked {
			list = &tracked
		} else if omission.Reason == string(Secret) {
			list = &secret
		} else if omission.Reason == string(Filtered) {
			list = &filtered
		}
		if key := fmt.Sprintf("{%s %s %t}", omission.Path, omission.Reason, omission.Tracked); !p.state.Told[key] {
			*list = append(*list, omission.Path)
			p.state.Told[key] = true
			p.saveSoon()
		}
	}
	return ignored, secret, tracked, filtered
}

func appendNews(news, names []string, format string) []string {
	if len(names) == 0 {
		return news
	}
	return append(news, fmt.Sprintf(format, review.Record{Files: len(names), Sample: names[:min(len(names), 5)]}.Paths()))
}

// Include lets a left-out path into the workspaces, from now on.
func (p *Project) Include(ctx context.Context, request review.IncludeRequest) (none rpc.Nothing, err error) {
	c, err := p.begin(ctx)
	if err != nil {
		return none, err
	}
	defer c.end()
	if _, err := os.Lstat(p.hostPath(request.Path)); err != nil || request.Path == "" {
		return none, fmt.Errorf("the project has no %q to include; `atelier workspace left-out` lists what stays out", request.Path)
	}
	if p.image == nil {
		return none, errNoWorkspace
	}
	p.state.Included = append(p.state.Included, request.Path)
	p.host.scanned = false
	if err := p.refresh(p.life); err != nil {
		p.state.Included = p.state.Included[:len(p.state.Included)-1]
		return none, errors.Join(err, p.refresh(p.life))
	}
	p.record(event.Event{Kind: event.Operator, Action: "include", By: request.By, Target: request.Path})
	if err := p.save(); err != nil {
		return none, err
	}
	c.sync(p.candidates("")...)
	return none, nil
}

// Configure takes the settings' list of left-out paths to include.
func (p *Project) Configure(include []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(include, p.options.Include) {
		p.options.Include = include
		p.host.scanned = false
	}
}
