package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/spf13/viper"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readDocument returns a file as nested maps and lists, with keys as they were
// typed. Problems that leave the rest readable go to r.
func readDocument(name string, data []byte, r *report) (map[string]any, error) {
	var read func([]byte, *report) (map[string]any, error)
	switch strings.ToLower(filepath.Ext(name)) {
	case ".yaml", ".yml":
		read = readYAML
	case ".json":
		read = readJSON
	case ".toml":
		read = readTOML
	default:
		return nil, errors.New("the file's name does not tell its format; end it in .yaml, .yml, .json or .toml")
	}
	text, err := toUTF8(data)
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return nil, err
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("```")) {
		return nil, errors.New("the file starts with a Markdown code fence; remove the ``` lines")
	}
	return read(text, r)
}

// toUTF8 undoes what Windows editors and shells do: a byte-order mark, UTF-16
// and CRLF. It also undoes the no-break spaces of text copied from a web page,
// which would otherwise cause a syntax error that cannot be seen.
func toUTF8(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("the file is not UTF-8 text, nor UTF-16 with a byte-order mark; save it as UTF-8")
	}
	// Every valid value but a path is ASCII, so bytes of a legacy code page are
	// nearly always in a comment. Elsewhere the replacement gets refused by key.
	text = bytes.ToValidUTF8(text, []byte(string(utf8.RuneError)))
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(text))), nil
}

// decodeWithViper calls the codec directly, since ReadConfig would fold the
// case of keys and split them at dots before they could be checked.
func decodeWithViper(format string, text []byte) (map[string]any, error) {
	if err := checkBrackets(text); err != nil {
		return nil, err
	}
	codec, err := viper.NewCodecRegistry().Decoder(format)
	if err != nil {
		return nil, err
	}
	document := map[string]any{}
	return document, codec.Decode(text, document)
}

// readTOML has no use for a report, because TOML's grammar forbids repeated keys.
func readTOML(text []byte, _ *report) (map[string]any, error) {
	document, err := decodeWithViper("toml", text)
	if err == nil || errors.Is(err, errTooDeep) {
		return document, err
	}
	cause := oneLine(strings.TrimPrefix(err.Error(), "toml: "))
	var located interface{ Position() (line, column int) }
	if errors.As(err, &located) {
		line, _ := located.Position()
		return nil, fmt.Errorf(`line %d: not valid TOML (%s); strings, durations and sizes need quotes, as in hold = "1s"`, line, cause)
	}
	return nil, fmt.Errorf("not valid TOML (%s); define each key and table once", cause)
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }
