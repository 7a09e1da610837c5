package configfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
)

func readJSON(text []byte, r *report) (map[string]any, error) {
	document, err := decodeWithViper("json", text)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
		return nil, fmt.Errorf("line %d: not valid JSON (%w); JSON needs double quotes, and allows no comments or trailing commas", line, err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf(`the file has a JSON %s where none fits; write one object, such as {"clusters": [...]}`, mismatch.Value)
	}
	if err == nil {
		err = findRepeatedKeys("", json.NewDecoder(bytes.NewReader(text)), r)
	}
	restoreIntegers(document)
	return document, err
}

// findRepeatedKeys reads one value. encoding/json keeps the last of two equal
// keys and says nothing.
func findRepeatedKeys(key string, tokens *json.Decoder, r *report) error {
	opening, err := tokens.Token()
	if _, nested := opening.(json.Delim); err != nil || !nested {
		return err
	}
	seen := map[string]bool{}
	for i := 0; tokens.More(); i++ {
		child := itemKey(key, i)
		if opening == json.Delim('{') {
			token, err := tokens.Token()
			if err != nil {
				return err
			}
			name := fmt.Sprint(token)
			child = childKey(key, name)
			if seen[name] {
				r.add(child, "the key appears twice; keep one")
			}
			seen[name] = true
		}
		if err := findRepeatedKeys(child, tokens, r); err != nil {
			return err
		}
	}
	_, err = tokens.Token()
	return err
}

// restoreIntegers lets "listen": 8053 work as it does in the other formats,
// although encoding/json makes a float of every number.
func restoreIntegers(raw any) any {
	switch raw := raw.(type) {
	case map[string]any:
		for name, value := range raw {
			raw[name] = restoreIntegers(value)
		}
	case []any:
		for i, value := range raw {
			raw[i] = restoreIntegers(value)
		}
	case float64:
		const exactBelow = 1 << 53
		if raw == math.Trunc(raw) && math.Abs(raw) < exactBelow {
			return int64(raw)
		}
	}
	return raw
}
