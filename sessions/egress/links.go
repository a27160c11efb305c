package egress

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"atelier/sessions/egress/registry"
	"atelier/sessions/egress/rule"
)

// pip and cargo keep their files apart from their indexes. To learn whether a file is an index's,
// the gateway reads the index's page for it, and so tells the index the file's name. The name of
// a file elsewhere may be private, or data on its way out, so it must not be looked up.

// commonProject is on every general Python index. Its page shows where the index keeps files,
// and asking for it reveals nothing that the cage chose.
const commonProject = "pip"

// indexPage is what the gateway keeps of a page.
type indexPage struct {
	status int
	registry.Links
}

// indexMemory is what a session has learnt of its indexes.
type indexMemory struct {
	pages *lru.Cache[string, indexPage]
	// asked holds the URLs of the pages that the cage has read itself, so the index knows those names already.
	asked *lru.Cache[string, struct{}]
	// fileServers has an indexServer for each server that an index has linked to.
	fileServers sync.Map
}

type indexServer struct{ index, server string }

func newIndexMemory() *indexMemory {
	pages, _ := lru.New[string, indexPage](32) // only a size below one fails
	asked, _ := lru.New[string, struct{}](4096)
	return &indexMemory{pages: pages, asked: asked}
}

// noteAsked remembers that an index has been asked for a project.
func (m *indexMemory) noteAsked(index registry.Registry, q rule.Request) {
	if project := index.Project(q); project != "" {
		m.asked.Add(index.Page(project).URL().String(), struct{}{})
	}
}

// linksTo reports whether an index has been seen to keep files at a host, on any port.
func (m *indexMemory) linksTo(index registry.Registry, host string) bool {
	for key := range m.fileServers.Range {
		known, _ := key.(indexServer)
		if known.index == index.String() && strings.HasPrefix(known.server, host+":") {
			return true
		}
	}
	return false
}

// indexThatLinks returns the index that links to the file which f reads. A program with a lock
// file or a cache need not have read the index itself.
func (c *client) indexThatLinks(f *flow) (registry.Registry, bool) {
	for _, index := range c.session.registries() {
		page, isFile := index.IndexFor(f.request)
		if !isFile || c.session.checkMappings(page) != nil {
			continue
		}
		known, isKnown := c.session.indexes.pages.Get(page.URL().String())
		if isKnown && known.Has(f.request) {
			return index, true
		}
		// A page that is known is read again only for a file that may be new on it.
		mayRead := !isKnown && c.session.indexes.asked.Contains(page.URL().String()) || c.mayHostFiles(f, index)
		if !mayRead {
			continue
		}
		if read, err := c.readIndexPage(f, index, page); err == nil && read.Has(f.request) {
			return index, true
		}
	}
	return registry.Registry{}, false
}

// mayHostFiles reports whether an index keeps files at the server that f reads from.
func (c *client) mayHostFiles(f *flow, index registry.Registry) bool {
	s := c.session
	q := f.request
	if index.Kind == registry.Cargo || s.policy.RegistryMode == Frozen {
		return true // the page's name is fixed, or no request goes out
	}
	if index.Serves(q) {
		// Of several indexes on one server, the file is taken to be the nearest's.
		return !slices.ContainsFunc(s.registries(), func(other registry.Registry) bool {
			return other.Kind == registry.Pip && other.Serves(q) && sharedSegments(other.Prefix, q.Path) > sharedSegments(index.Prefix, q.Path)
		})
	}
	key := indexServer{index.String(), rule.Authority(q.Host, q.Port)}
	if _, linked := s.indexes.fileServers.Load(key); linked {
		return true
	}
	_, _ = c.indexPage(f, index, index.Page(commonProject)) // one that cannot be read shows no server
	_, linked := s.indexes.fileServers.Load(key)
	return linked
}

func sharedSegments(a, b string) (count int) {
	ofA := strings.Split(a, "/")
	ofB := strings.Split(b, "/")
	for count < min(len(ofA), len(ofB)) && ofA[count] == ofB[count] {
		count++
	}
	return count
}

// indexPage returns a page from memory, or else reads it.
func (c *client) indexPage(f *flow, index registry.Registry, page rule.Request) (indexPage, error) {
	if known, isKnown := c.session.indexes.pages.Get(page.URL().String()); isKnown {
		return known, nil
	}
	return c.readIndexPage(f, index, page)
}

func (c *client) readIndexPage(f *flow, index registry.Registry, page rule.Request) (indexPage, error) {
	response, err := c.readPage(f, index, page)
	if err != nil {
		return indexPage{}, err
	}
	read := indexPage{response.status, index.Links(page, response.content)}
	memory := c.session.indexes
	if read.status == http.StatusOK || isMissing(read.status) {
		memory.pages.Add(page.URL().String(), read)
	}
	for server := range read.Servers {
		memory.fileServers.Store(indexServer{index.String(), server}, true)
	}
	return read, nil
}
