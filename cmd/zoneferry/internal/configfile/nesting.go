package configfile

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	// maxNesting is far above the four levels that a configuration has. The
	// parsers recurse, so without a limit a small file could exhaust the stack.
	maxNesting = 32
	// maxExpandedSize bounds a YAML file once each alias is replaced by its value.
	maxExpandedSize = 2 * maxFileSize
)

var (
	errTooDeep = fmt.Errorf("the nesting is deeper than the limit of %d levels; check that this is the configuration file, and that its brackets are closed", maxNesting)
	errAliases = fmt.Errorf("the YAML aliases expand too far, past the limit of %d MiB or of 100 times the file; use less nesting of aliases", maxExpandedSize>>20)
)

// checkBrackets limits the nesting of JSON or TOML before a parser sees it.
// Each open bracket is a level, and so is each dot of a dotted key.
func checkBrackets(text []byte) error {
	brackets, dots := 0, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"', '\'':
			i += stringLength(text[i:]) - 1
		case '#':
			comment, _, _ := bytes.Cut(text[i:], []byte("\n"))
			i += len(comment) - 1
		case '[', '{':
			brackets++
		case ']', '}':
			brackets = max(brackets-1, 0)
		case '.':
			dots++
		case '=', ',', '\n':
			dots = 0
		}
		if brackets+dots > maxNesting {
			return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:i], []byte("\n")), errTooDeep)
		}
	}
	return nil
}

// stringLength measures the string that text starts with, quotes included. It
// knows TOML's four kinds of string, one of which is also JSON's.
func stringLength(text []byte) int {
	quote := text[0]
	delimiter := text[:1]
	multiline := bytes.HasPrefix(text, []byte{quote, quote, quote})
	if multiline {
		delimiter = text[:3]
	}
	for i := len(delimiter); i < len(text); i++ {
		if quote == '"' && text[i] == '\\' {
			i++
			continue
		}
		if !bytes.HasPrefix(text[i:], delimiter) {
			continue
		}
		end := i + len(delimiter)
		// A multi-line string may have quotes of its own just before the closing three.
		for multiline && end < len(text) && text[end] == quote {
			end++
		}
		return end
	}
	return len(text)
}

// anchorSizes holds the expanded size of each YAML anchor seen so far.
type anchorSizes map[*yaml.Node]int

// measure returns about how many bytes node has once its aliases are expanded.
// It fails if that is too many, or if the nesting is too deep.
func (anchors anchorSizes) measure(node *yaml.Node, depth int) (int, error) {
	if node.Kind == yaml.AliasNode {
		return anchors[node.Alias], nil
	}
	if node.Kind != yaml.ScalarNode && depth > maxNesting {
		return 0, fmt.Errorf("line %d: %w", node.Line, errTooDeep)
	}
	size := 1 + len(node.Value)
	for _, child := range node.Content {
		childSize, err := anchors.measure(child, depth+1)
		if err != nil {
			return 0, err
		}
		size += childSize
		if size > maxExpandedSize {
			return 0, fmt.Errorf("line %d: %w", child.Line, errAliases)
		}
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size, nil
}
