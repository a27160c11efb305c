package forge

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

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

// shapes are for the fields of an issue or a pull request that lead to another repository, or to its
// owner's projects. Of those, a query may have what GitHub shows on the issue's page, and no more.
var shapes = sync.OnceValue(func() ast.SelectionSet {
	const (
		issue  = `{id number title url state repository {id name nameWithOwner owner {id login}}}`
		page   = `totalCount pageInfo {hasNextPage endCursor}`
		issues = `{` + page + ` nodes ` + issue + `}`
	)
	document, err := parser.ParseQuery(&ast.Source{Input: `{
		parent ` + issue + ` subIssues ` + issues + ` blockedBy ` + issues + ` blocking ` + issues + `
		closingIssuesReferences ` + issues + ` closedByPullRequestsReferences ` + issues + `
		subIssuesSummary {total completed percentCompleted}
		issueType {id name description color}
		projectItems {` + page + ` nodes {id project {id title} fieldValueByName {optionId name}}}
	}`})
	if err != nil {
		panic(err) // it is built in
	}
	return document.Operations[0].SelectionSet
})

type query struct {
	*ast.QueryDocument
	variables map[string]any
	steps     int
	// nodes are the ids that the query starts from. Only GitHub can say whose they are.
	nodes []string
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
	if operation.Operation == ast.Query {
		dropped := dropRetired(document)
		if !a.onlyReads(r.Context(), q, operation) || dropped && replaceQuery(r, request, document) != nil {
			return found
		}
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

func (a *Access) onlyReads(ctx context.Context, q *query, operation *ast.OperationDefinition) bool {
	if !q.all(operation.SelectionSet, func(field *ast.Field) bool { return q.reads(field, a.Name) }) {
		return false
	}
	// Each node costs a request of the host's, and gh never names two.
	return len(q.nodes) == 0 || len(q.nodes) == 1 && a.holds(ctx, q.nodes[0])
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
	case "node":
		id, _ := q.argument(field, "id").(string)
		q.nodes = append(q.nodes, id)
		return q.all(field.SelectionSet, q.staysInside)
	case "search":
		text, _ := q.argument(field, "query").(string)
		kind := q.argument(field, "type")
		advanced := kind == "ISSUE_ADVANCED"
		return (advanced || kind == "ISSUE") && searchesOnly(repository, text, advanced) && q.all(field.SelectionSet, q.staysInside)
	case "viewer":
		return q.all(field.SelectionSet, func(field *ast.Field) bool { return field.Name == "login" || field.Name == "id" })
	case "__type":
		return q.all(field.SelectionSet, q.following(ofSchema))
	}
	return field.Name == "__typename"
}

func (q *query) staysInside(field *ast.Field) bool {
	if q.within(shapes())(field) {
		return true
	}
	if slices.Contains(outside, field.Name) {
		return q.all(field.SelectionSet, q.following(fromOutside))
	}
	return len(field.SelectionSet) == 0 || slices.Contains(inside, field.Name) && q.all(field.SelectionSet, q.staysInside)
}

// within accepts a field of a shape, with no more below it than the shape has.
func (q *query) within(shape ast.SelectionSet) func(*ast.Field) bool {
	return func(field *ast.Field) bool {
		return field.Name == "__typename" || slices.ContainsFunc(shape, func(selection ast.Selection) bool {
			allowed, ok := selection.(*ast.Field)
			return ok && allowed.Name == field.Name && q.all(field.SelectionSet, q.within(allowed.SelectionSet))
		})
	}
}

func (q *query) following(names []string) func(*ast.Field) bool {
	return func(field *ast.Field) bool {
		if strings.HasPrefix(field.Name, "body") {
			return false // a repository's parent is a repository, but an issue's is an issue, which may be anywhere
		}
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
