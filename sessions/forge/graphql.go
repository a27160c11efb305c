package forge

import (
	"net/http"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"atelier/sessions/egress"
)

// maxTokens bounds a query, and maxSteps the walk through it. gh's longest has about 600 tokens.
const maxTokens, maxSteps = 5000, 20_000

// From a repository, a query can walk to its owner and on to all that the token sees. So only
// listed fields may be followed: those that stay inside, and those that name something outside,
// of which only the plain values may be read.
var (
	inside = strings.Fields(`nodes edges node pageInfo defaultBranchRef ref baseRef baseRefs refs target pullRequest pullRequests issue issues
		issueOrPullRequest labels label milestone milestones comments reviews latestReviews reviewRequests reviewThreads reactionGroups
		commits commit mergeCommit potentialMergeCommit authors files statusCheckRollup contexts checkRunCountsByState statusContextCountsByState checkSuite workflowRun workflow
		autoMergeRequest branchProtectionRule pullRequestTemplates issueTemplates primaryLanguage licenseInfo releases latestRelease`)
	outside = strings.Fields(`owner author editor user users assignees assignableUsers mergedBy enabledBy requestedReviewer organization
		parent repository headRepository headRepositoryOwner`)
	// fromOutside leads to nothing but more names.
	fromOutside = strings.Fields(`nodes pageInfo owner organization defaultBranchRef`)
	ofSchema    = strings.Fields(`fields enumValues`)
)

type query struct {
	*ast.QueryDocument
	variables map[string]any
	steps     int
}

func (a *Access) inspectGraphQL(r *http.Request) (found egress.Inspection) {
	request := object(egress.PeekBody(r))
	text, _ := request["query"].(string)
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: text}, maxTokens)
	if err != nil || len(document.Operations) != 1 {
		return found
	}
	q := &query{QueryDocument: document}
	operation := document.Operations[0]
	q.variables, _ = request["variables"].(map[string]any)
	if operation.Operation == ast.Query && q.all(operation.SelectionSet, func(field *ast.Field) bool { return q.reads(field, a.Name) }) {
		return a.reading()
	}
	if operation.Operation != ast.Mutation || len(operation.SelectionSet) != 1 {
		return found
	}
	if field, ok := operation.SelectionSet[0].(*ast.Field); ok && field.Name == "createPullRequest" && q.all(field.SelectionSet, q.staysInside) {
		if input, _ := q.argument(field, "input").(map[string]any); input["headRepositoryId"] == nil && a.isOurs(r.Context(), input["repositoryId"]) {
			found.Ask = pullRequest(a.Name, input["headRefName"], input["baseRefName"], input["title"])
		}
	}
	return found
}

// argument is nil where the argument is missing, given twice or left to a default.
func (q *query) argument(field *ast.Field, name string) any {
	given := slices.DeleteFunc(slices.Clone(field.Arguments), func(argument *ast.Argument) bool { return argument.Name != name })
	if len(given) != 1 {
		return nil
	}
	value, _ := given[0].Value.Value(q.variables) // it is nil on an error
	return value
}

// reads judges a field at the top of a query.
func (q *query) reads(field *ast.Field, repository string) bool {
	switch field.Name {
	case "repository":
		owner, _ := q.argument(field, "owner").(string)
		name, _ := q.argument(field, "name").(string)
		return strings.EqualFold(owner+"/"+name, repository) && q.all(field.SelectionSet, q.staysInside)
	case "viewer":
		return q.all(field.SelectionSet, func(field *ast.Field) bool { return field.Name == "login" || field.Name == "id" })
	case "__type":
		return q.all(field.SelectionSet, q.following(ofSchema))
	}
	return field.Name == "__typename"
}

func (q *query) staysInside(field *ast.Field) bool {
	if slices.Contains(outside, field.Name) {
		return q.all(field.SelectionSet, q.following(fromOutside))
	}
	return len(field.SelectionSet) == 0 || slices.Contains(inside, field.Name) && q.all(field.SelectionSet, q.staysInside)
}

func (q *query) following(names []string) func(*ast.Field) bool {
	return func(field *ast.Field) bool {
		return len(field.SelectionSet) == 0 || slices.Contains(names, field.Name) && q.all(field.SelectionSet, q.following(names))
	}
}

// all reports whether every field fits, those of fragments too.
func (q *query) all(selections ast.SelectionSet, fits func(*ast.Field) bool) bool {
	return !slices.ContainsFunc(selections, func(selection ast.Selection) bool {
		q.steps++
		if q.steps > maxSteps {
			return true // fragments can spread each other for ever
		}
		switch selection := selection.(type) {
		case *ast.Field:
			// That field is a credential.
			return selection.Name == "tempCloneToken" || !fits(selection)
		case *ast.InlineFragment:
			return !q.all(selection.SelectionSet, fits)
		case *ast.FragmentSpread:
			named := slices.DeleteFunc(slices.Clone(q.Fragments), func(fragment *ast.FragmentDefinition) bool { return fragment.Name != selection.Name })
			return len(named) != 1 || !q.all(named[0].SelectionSet, fits)
		}
		return true
	})
}
