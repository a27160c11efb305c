// Command pack writes lexers.zip, with Chroma's lexers for the common languages.
//
// Atelier does not import Chroma's own package of lexers, which parses about 280 files at every start of the program.
package main

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"fmt"
	"log"
	"os"
	"reflect"
	"strings"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

const languages = `bash c c# c++ clojure cmake css dart docker elixir erlang go graphql groovy haskell hcl html ini java
	javascript json julia kotlin lua makefile markdown nix objective-c ocaml perl php powershell protobuf python r react ruby
	rust scala scss sql swift terraform toml typescript vue xml yaml zig`

func main() {
	if err := pack(); err != nil {
		log.Fatal(err)
	}
}

func pack() error {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name := range strings.FieldsSeq(languages) {
		definition, err := define(lexers.Get(name))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		file, err := archive.Create(name + ".xml")
		if err != nil {
			return err
		}
		if _, err := file.Write(definition); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return os.WriteFile("lexers.zip", packed.Bytes(), 0o644)
}

func define(lexer chroma.Lexer) ([]byte, error) {
	plain, ok := lexer.(*chroma.RegexLexer)
	if !ok { // Markdown's wraps one
		return define(reflect.ValueOf(lexer).Elem().FieldByName("Lexer").Interface().(chroma.Lexer))
	}
	rules, err := plain.Rules()
	if err != nil {
		return nil, err
	}
	for _, state := range rules {
		for i, rule := range state {
			// Some rules call Go code to colour a language inside a string. They become plain strings.
			if _, err := xml.Marshal(rule); err != nil {
				state[i].Type = chroma.LiteralString
			}
		}
	}
	return chroma.Marshal(chroma.MustNewLexer(plain.Config(), func() chroma.Rules { return rules }))
}
