// Package patch writes changes in git's patch format, and splits them into hunks.
package patch

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"atelier/sessions/workspace/content"
	"atelier/sessions/workspace/git"
	"atelier/sessions/workspace/review"
)

// Writer gathers a patch.
type Writer struct {
	bytes.Buffer
	Store *content.Store
	// Prefix goes before each path, and Format is the repository's kind of hash.
	Prefix, Format string
	// ForPeople leaves out what only git reads.
	ForPeople bool
	// MoreContext adds to the unchanged lines around each hunk.
	MoreContext int
}

var modes = map[content.Kind]string{content.File: "100644", content.Executable: git.ExecutableMode, content.Link: git.LinkMode}

// Add writes one change.
func (w *Writer) Add(change review.Change) error {
	if change.Letter() == "T" && !w.ForPeople {
		if err := w.Add(review.Change{Path: change.Path, Old: change.Old}); err != nil {
			return err
		}
		change.Old = content.Entry{}
	}
	before, after := change.Old, change.New
	from, to := quote("a/"+w.Prefix+change.Source()), quote("b/"+w.Prefix+change.Path)
	fmt.Fprintf(w, "diff --git %s %s\n", from, to)
	switch {
	case !before.Exists():
		from = "/dev/null"
		fmt.Fprintf(w, "new file mode %s\n", cmp.Or(modes[after.Kind], modes[content.File]))
	case !after.Exists():
		to = "/dev/null"
		fmt.Fprintf(w, "deleted file mode %s\n", modes[before.Kind])
	case before.Kind != after.Kind:
		fmt.Fprintf(w, "old mode %s\nnew mode %s\n", modes[before.Kind], modes[after.Kind])
	}
	if change.From != "" {
		fmt.Fprintf(w, "rename from %s\nrename to %s\n", quote(w.Prefix+change.From), quote(w.Prefix+change.Path))
	}
	if before.Hash == after.Hash || before.Size+after.Size == 0 {
		return nil
	}
	return w.addContent(before, after, from, to)
}

func (w *Writer) addContent(before, after content.Entry, from, to string) (err error) {
	var old, now []byte
	large := max(before.Size, after.Size) > git.MaxMerged
	if !large || !w.ForPeople {
		if old, err = w.Store.Read(before); err != nil {
			return err
		}
		if now, err = w.Store.Read(after); err != nil {
			return err
		}
	}
	text := !large && IsText(old) && IsText(now)
	switch {
	case text:
		// The tab tells git where a name with spaces ends.
		fmt.Fprintf(w, "--- %s\n+++ %s\n", tabbed(from), tabbed(to))
		compare(old, now).write(&w.Buffer, contextLines+max(w.MoreContext, 0))
	case w.ForPeople:
		fmt.Fprintf(w, "Binary file, %s → %s\n", humanize.IBytes(uint64(before.Size)), humanize.IBytes(uint64(after.Size)))
	default:
		fmt.Fprintf(w, "index %x..%x\nGIT binary patch\n", w.blobID(before, old), w.blobID(after, now))
		w.addLiteral(now)
	}
	return nil
}

// IsText reports whether data is compared by line.
func IsText(data []byte) bool { return bytes.IndexByte(data, 0) < 0 }

func tabbed(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

func (w *Writer) blobID(entry content.Entry, data []byte) []byte {
	sum := git.BlobHash(w.Format, entry.Size)
	if !entry.Exists() {
		return make([]byte, sum.Size())
	}
	sum.Write(data)
	return sum.Sum(nil)
}

const (
	base85      = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	literalLine = 52
)

func (w *Writer) addLiteral(data []byte) {
	var packed bytes.Buffer
	compressor, _ := zlib.NewWriterLevel(&packed, zlib.BestSpeed)
	_, _ = compressor.Write(data)
	_ = compressor.Close()
	fmt.Fprintf(w, "literal %d\n", len(data))
	for packed.Len() > 0 {
		var line [literalLine]byte
		n := copy(line[:], packed.Next(literalLine))
		w.WriteByte(base85[9+n]) // the letters count from one
		for i := 0; i < n; i += 4 {
			value := binary.BigEndian.Uint32(line[i:])
			for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
				w.WriteByte(base85[value/unit%85])
			}
		}
		w.WriteByte('\n')
	}
	w.WriteByte('\n')
}

// quote writes a name as git does.
func quote(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == 0x7f || r == '\ufffd' }) {
		return name
	}
	quoted := []byte{'"'}
	for _, b := range []byte(name) {
		if b < ' ' || b == '"' || b == '\\' || b >= 0x7f {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(quoted) + `"`
}
