package workspace

import (
	"context"
	"slices"

	"atelier/sessions/workspace/guard"
)

// JudgePaths judges, as an apply would by their names, those paths of the host that are in the project.
// It knows what the project's git and hooks run. The roots of its holds are paths of the host too.
func (p *Project) JudgePaths(ctx context.Context, workspace string, paths []string) (map[string]guard.Verdict, error) {
	verdicts := map[string]guard.Verdict{}
	if !slices.ContainsFunc(paths, func(path string) bool { _, inside := p.relative(path); return inside }) {
		return verdicts, nil
	}
	c, err := p.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer c.end()
	if err := p.settle(); err != nil {
		return nil, err
	}
	s, err := p.space(workspace)
	if err != nil {
		return nil, err
	}
	j, err := s.newJudge(c.ctx)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		name, inside := p.relative(path)
		if !inside || name == "" {
			continue
		}
		if v := j.byName(name); v != (verdict{}) {
			verdicts[path] = guard.Verdict{Hold: guard.Hold{Root: p.hostPath(v.Root), Reason: v.Reason}, Refused: v.refused}
		} else if reason := j.above[foldPath(name)]; reason != "" {
			verdicts[path] = guard.Verdict{AsLink: reason}
		}
	}
	return verdicts, nil
}
