package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
)

// readable leaves out what only an administrator sees, such as hooks, keys and leaked secrets.
var readable = lazy.Regexp(`^(/(pulls|issues|commits|branches|contents|compare|git|tags|releases|labels|milestones|readme|languages|` +
	`check-runs|check-suites|statuses|actions/(runs|jobs|workflows))(/\.?[\w@+:~,-][\w.@+:~,-]*)*)?$`)

func (a *Access) inspectAPI(q rule.Request, r *http.Request) (found egress.Inspection) {
	rest, ours := a.below(q.Path, "/repos/")
	free := ours && readable().MatchString(rest) || q.Path == "/" || q.Path == "/user" || isOwnSearch(a.Name, q.Path, q.Query)
	switch {
	case q.Method == http.MethodGet && !q.Body && free:
		r.Header.Del("Range") // a part of the answer could hold a credential without the name that gets it blanked
		return a.reading()
	case q.Method != http.MethodPost || q.Query != "":
	case q.Path == "/graphql":
		return a.inspectGraphQL(r)
	case ours && rest == "/pulls":
		if fields := object(egress.PeekBody(r)); fields["head"] != nil && fields["head_repo"] == nil {
			found.Ask = pullRequest(a.Name, fields["head"], fields["base"], fields["title"])
		}
	}
	return found
}

// object parses JSON with its keys as they are spelt, which a struct would not.
func object(content []byte) (fields map[string]any) {
	if json.Unmarshal(content, &fields) != nil {
		return nil
	}
	return fields
}

func pullRequest(repository string, head, base, title any) string {
	quoted := func(value any) string { return fmt.Sprintf("%.100q", fmt.Sprint(value)) }
	return fmt.Sprintf("open a pull request in %s from %s into %s: %s", repository, quoted(head), quoted(base), quoted(title))
}

// isOurs asks the forge for the repository's id, which is all that a mutation names it by.
func (a *Access) isOurs(ctx context.Context, id any) bool {
	a.mu.Lock()
	known := a.id
	a.mu.Unlock()
	if known != "" {
		return id == any(known)
	}
	known, err := a.fetchID(ctx)
	if err != nil {
		slog.Warn("the id of the project's GitHub repository could not be read", "error", err)
		return false
	}
	a.mu.Lock()
	a.id = known
	a.mu.Unlock()
	return id == any(known)
}

func (a *Access) fetchID(ctx context.Context) (string, error) {
	var answer struct {
		ID string `json:"node_id"`
	}
	if err := a.ask(ctx, http.MethodGet, "/repos/"+a.Name, nil, &answer); err != nil {
		return "", err
	}
	id := strings.TrimSpace(answer.ID)
	if id == "" {
		return "", errors.New("the answer has none")
	}
	return id, nil
}

var nodeID = lazy.Regexp(`^[\w=-]{1,100}$`)

// holds asks the forge whether an id is that of an issue or a pull request in the repository.
func (a *Access) holds(ctx context.Context, id string) bool {
	const query = `query RepositoryOfNode($id: ID!) {node(id: $id) {
		... on Issue {repository {nameWithOwner}} ... on PullRequest {repository {nameWithOwner}}}}`
	if !nodeID().MatchString(id) {
		return false
	}
	request, _ := json.Marshal(map[string]any{"query": query, "variables": map[string]string{"id": id}}) // strings cannot fail
	var answer struct {
		Data struct {
			Node struct {
				Repository struct{ NameWithOwner string }
			}
		}
	}
	if err := a.ask(ctx, http.MethodPost, "/graphql", request, &answer); err != nil {
		slog.Warn("GitHub did not say which repository an id belongs to", "error", err)
		return false
	}
	return strings.EqualFold(answer.Data.Node.Repository.NameWithOwner, a.Name)
}

// ask makes a request of the host's own to the API. The cage sees nothing of the answer.
func (a *Access) ask(ctx context.Context, method, path string, body []byte, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	token, err := a.currentToken(ctx)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, "https://"+apiHost+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := a.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the answer has the status %d", response.StatusCode)
	}
	return json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(answer)
}
