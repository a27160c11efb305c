// Package syntax finds what to colour in source code: its tokens, and the words that an edit has changed.
package syntax

import (
	"archive/zip"
	"bytes"
	_ "embed"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/chroma/v2"
)

//go:generate go run ./pack
//go:embed lexers.zip
var packed []byte

var registry = sync.OnceValue(func() *chroma.LexerRegistry {
	all := chroma.NewLexerRegistry()
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		panic(err)
	}
	for _, file := range archive.File {
		all.Register(chroma.MustNewXMLLexer(archive, file.Name))
	}
	return all
})

// Kind is what a piece of code is.
type Kind uint8

// The kinds.
const (
	Plain Kind = iota
	Keyword
	Type
	Function
	String
	Number
	Comment
)

// patience bounds the work on a text that is made to be slow.
const patience = 2 * time.Second

// Kinds returns the kind of each byte of some lines of a file, which must be valid UTF-8.
// What it cannot make out is Plain.
func Kinds(file string, lines []string) (kinds [][]Kind) {
	text := strings.Join(lines, "\n") + "\n"
	all := make([]Kind, len(text))
	fill(all, file, text)
	for _, line := range lines {
		kinds = append(kinds, all[:len(line)])
		all = all[len(line)+1:]
	}
	return kinds
}

func fill(kinds []Kind, file, text string) {
	defer func() { _ = recover() }() // a lexer reports its errors by panicking
	lexer := lexerFor(path.Base(file))
	if lexer == nil {
		return
	}
	next, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, text)
	if err != nil {
		return
	}
	deadline := time.Now().Add(patience)
	for token := next(); token != chroma.EOF && time.Now().Before(deadline); token = next() {
		size := min(len(token.Value), len(kinds))
		for i := range size {
			kinds[i] = kindOf(token.Type)
		}
		kinds = kinds[size:]
	}
}

// lexerFor stands in for the registry's Match, which tries each pattern with every ending of a backup file, for milliseconds.
func lexerFor(name string) chroma.Lexer {
	for _, lexer := range registry().Lexers {
		for _, pattern := range lexer.Config().Filenames {
			if matches, _ := path.Match(pattern, name); matches {
				return lexer
			}
		}
	}
	return nil
}

func kindOf(token chroma.TokenType) Kind {
	switch {
	case token == chroma.KeywordType, token == chroma.NameClass, token == chroma.NameBuiltin, token == chroma.NameAttribute:
		return Type
	case token == chroma.KeywordConstant, token.InSubCategory(chroma.LiteralNumber):
		return Number
	case token.InCategory(chroma.Keyword), token == chroma.CommentPreproc, token == chroma.GenericHeading, token == chroma.GenericSubheading:
		return Keyword
	case token == chroma.NameFunction, token == chroma.NameTag, token == chroma.NameDecorator:
		return Function
	case token.InSubCategory(chroma.LiteralString):
		return String
	case token.InCategory(chroma.Comment):
		return Comment
	}
	return Plain
}
