package config

import (
	"bytes"
	"errors"

	"github.com/pelletier/go-toml/v2"
)

// DecodeTOML reads another tool's file. It first refuses what would keep the parser busy for long:
// its time grows with the square of the number of keys, and of the parts of one.
func DecodeTOML(content []byte, into any) error {
	const maxKeys, maxDotsInLine = 20_000, 1000
	for line := range bytes.Lines(content) {
		if bytes.Count(line, []byte(".")) > maxDotsInLine {
			return errors.New("a key has too many parts")
		}
	}
	if bytes.Count(content, []byte("="))+bytes.Count(content, []byte("[")) > maxKeys {
		return errors.New("too many keys")
	}
	return toml.Unmarshal(content, into)
}
