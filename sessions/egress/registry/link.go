package registry

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"atelier/sessions/egress/rule"
	"atelier/sessions/lazy"
)

// pip and cargo keep their files apart from their indexes, often on another host. Such a file
// belongs to the registry only if the index itself links to that very URL.

var (
	pythonFile = lazy.Regexp(`/(?:([A-Za-z0-9][A-Za-z0-9._]*)-[^/]+\.whl|([A-Za-z0-9][A-Za-z0-9._-]*)-v?[0-9][^/]*\.(?:zip|tar\.gz|tar\.bz2))(?:\.metadata)?$`)
	separators = lazy.Regexp(`[-_.]+`)
	crateFile  = lazy.Regexp(`/(` + crate + `)/([0-9][A-Za-z0-9.+-]*)/download$|/(` + crate + `)-([0-9]+\.[A-Za-z0-9.+-]*)\.crate$`)
	template   = lazy.Regexp(`\{[a-z0-9-]+\}`)
)

// projectName is the one spelling of a Python project's name.
func projectName(name string) string {
	return strings.ToLower(separators().ReplaceAllString(name, "-"))
}

// projectOfFile returns the Python project that a path names a file of, or "".
func projectOfFile(path string) string {
	if match := pythonFile().FindStringSubmatch(path); match != nil {
		return projectName(match[1] + match[2])
	}
	return ""
}

var pythonJSON = lazy.Regexp(`^/pypi/(` + word + `)(/` + version + `)?/json$`)

// described returns the Python project that q reads about in the index's JSON API, as Poetry does, or "".
// That API lies beside the index.
func (r Registry) described(q rule.Request) string {
	base, isSimple := strings.CutSuffix(r.Prefix, "/simple")
	path, within := strings.CutPrefix(q.Path, base)
	if r.Kind != Pip || !isSimple || !within || !r.Serves(q) || !onlyReads(q) {
		return ""
	}
	if match := pythonJSON().FindStringSubmatch(path); match != nil {
		return projectName(match[1])
	}
	return ""
}

// Project returns the Python project that q asks the index about, or "".
func (r Registry) Project(q rule.Request) string {
	if project := r.described(q); project != "" {
		return project
	}
	if r.Kind != Pip || !r.Fits(q) {
		return ""
	}
	return projectName(r.below(q)[0])
}

// Page returns the request for a Python project's page of the index.
func (r Registry) Page(project string) rule.Request { return r.request("/" + project + "/") }

// IndexFor returns the page of the index that would link to the file that q reads, if it reads one.
func (r Registry) IndexFor(q rule.Request) (page rule.Request, ok bool) {
	switch {
	case !onlyReads(q):
	case r.Kind == Pip && projectOfFile(q.Path) != "":
		return r.Page(projectOfFile(q.Path)), true
	case r.Kind == Cargo && crateFile().MatchString(q.Path):
		return r.request("/config.json"), true
	}
	return page, false
}

// Links is what a page of an index links to.
type Links struct {
	// Has reports whether a request reads one of the files.
	Has func(rule.Request) bool
	// Servers holds the HOST:PORT of each Python file.
	Servers map[string]bool
}

// Links reads a page that IndexFor named.
func (r Registry) Links(page rule.Request, content []byte) Links {
	if r.Kind == Cargo {
		var config struct{ DL string }
		_ = json.Unmarshal(content, &config) // one that cannot be read links to nothing
		return Links{Has: func(q rule.Request) bool {
			file, valid := resolve(page, crateURL(config.DL, q.Path))
			return valid && canonicalURL(q) == canonicalURL(file)
		}}
	}
	files := map[string]bool{}
	servers := map[string]bool{}
	for tokens := html.NewTokenizer(bytes.NewReader(content)); tokens.Next() != html.ErrorToken; {
		for _, attribute := range tokens.Token().Attr {
			if attribute.Key != "href" {
				continue
			}
			if file, valid := resolve(page, attribute.Val); valid && projectOfFile(file.Path) != "" {
				files[canonicalURL(file)] = true
				servers[rule.Authority(file.Host, file.Port)] = true
			}
		}
	}
	return Links{func(q rule.Request) bool { return files[strings.TrimSuffix(canonicalURL(q), ".metadata")] }, servers}
}

// canonicalURL is one spelling for a URL, since clients differ in which characters they encode.
func canonicalURL(q rule.Request) string {
	q.Path = strings.NewReplacer("%2B", "+", "%2b", "+", "%21", "!").Replace(q.Path)
	return q.URL().String()
}

func resolve(page rule.Request, link string) (q rule.Request, valid bool) {
	u, err := page.URL().Parse(link)
	if err != nil {
		return q, false
	}
	q, err = RequestFor(u)
	return q, err == nil
}

// crateURL fills in an index's download template for the crate and version that a path names.
func crateURL(download, path string) string {
	path, _ = url.PathUnescape(path)
	match := crateFile().FindStringSubmatch(path)
	if match == nil {
		return ""
	}
	if !template().MatchString(download) {
		download = strings.TrimRight(download, "/") + "/{crate}/{version}/download"
	}
	name := match[1] + match[3]
	version := match[2] + match[4]
	prefix := cratePrefix(name)
	return strings.NewReplacer("{crate}", name, "{version}", version, "{prefix}", prefix, "{lowerprefix}", strings.ToLower(prefix)).Replace(download)
}

// cratePrefix is the folder of a crate in an index.
func cratePrefix(name string) string {
	switch len(name) {
	case 1, 2:
		return strconv.Itoa(len(name))
	case 3:
		return "3/" + name[:1]
	}
	return name[:2] + "/" + name[2:4]
}
