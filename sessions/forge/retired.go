package forge

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"
)

// retiredField belongs to classic projects, which are gone. GitHub fails any query that has it, and
// Debian's gh puts it in each view of an issue or a pull request.
const retiredField = "projectCards"

// dropRetired takes the field out of a query, and reports whether it was there.
func dropRetired(document *ast.QueryDocument) (dropped bool) {
	var drop func(selections *ast.SelectionSet)
	drop = func(selections *ast.SelectionSet) {
		*selections = slices.DeleteFunc(*selections, func(selection ast.Selection) bool {
			switch selection := selection.(type) {
			case *ast.Field:
				if selection.Name == retiredField {
					dropped = true
					return true
				}
				drop(&selection.SelectionSet)
			case *ast.InlineFragment:
				drop(&selection.SelectionSet)
			}
			return false
		})
	}
	for _, operation := range document.Operations {
		drop(&operation.SelectionSet)
	}
	for _, fragment := range document.Fragments {
		drop(&fragment.SelectionSet)
	}
	return dropped
}

// replaceQuery makes a request carry the document in place of the query that it came with.
func replaceQuery(r *http.Request, request map[string]any, document *ast.QueryDocument) error {
	var text strings.Builder
	formatter.NewFormatter(&text).FormatQueryDocument(document)
	request["query"] = text.String()
	content, err := json.Marshal(request)
	if err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(content))
	r.ContentLength = int64(len(content))
	r.TransferEncoding = nil
	return nil
}
