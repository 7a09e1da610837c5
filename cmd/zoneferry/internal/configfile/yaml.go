package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readYAML uses viper's YAML library without its codec, which would drop a
// second document and read 01232 as octal.
func readYAML(text []byte, r *report) (map[string]any, error) {
	root, err := onlyDocument(text)
	if err != nil || root == nil {
		return nil, err
	}
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf(`line %d: the file is not a set of keys; write "key: value" lines, such as "clusters:" with a list below it`, root.Line)
	}
	if _, err := (anchorSizes{}).measure(root, 1); err != nil {
		return nil, err
	}
	prepareNode("", root, r)
	var document map[string]any
	if err := root.Decode(&document); err != nil {
		return nil, yamlError(err)
	}
	return document, nil
}

// onlyDocument passes over empty documents, which a stray "---" makes.
func onlyDocument(text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := documents.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, yamlError(err)
		case len(document.Content) == 0 || document.Content[0].Tag == "!!null":
		case root != nil:
			return nil, fmt.Errorf(`line %d: a second YAML document starts here; remove the "---" and keep one set of keys`, document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// prepareNode keeps integers and dates as they were typed, for the field that
// takes them to interpret.
func prepareNode(key string, node *yaml.Node, r *report) {
	switch node.Kind {
	case yaml.MappingNode:
		prepareMapping(key, node, r)
	case yaml.SequenceNode:
		for i, item := range node.Content {
			prepareNode(itemKey(key, i), item, r)
		}
	case yaml.ScalarNode:
		// Digits that are not octal, such as 08053, are tagged as a float.
		digits := node.Tag == "!!float" && strings.Trim(node.Value, "0123456789") == ""
		if digits || node.Tag == "!!int" || node.Tag == "!!timestamp" {
			node.Tag = "!!str"
		}
	case yaml.DocumentNode, yaml.AliasNode:
	}
}

// prepareMapping reports repeated keys and drops them, so that the rest of the
// file can still be checked.
func prepareMapping(key string, node *yaml.Node, r *report) {
	firstLine := map[string]int{}
	var kept []*yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		name, value := node.Content[i], node.Content[i+1]
		child := childKey(key, name.Value)
		if line, repeated := firstLine[name.Value]; repeated {
			r.add(child, "the key appears twice, on lines %d and %d; keep one", line, name.Line)
			continue
		}
		firstLine[name.Value] = name.Line
		if name.Kind == yaml.ScalarNode && name.Tag != "!!merge" {
			name.Tag = "!!str"
		}
		prepareNode(child, value, r)
		kept = append(kept, name, value)
	}
	node.Content = splitLongMapping(kept)
}

// splitLongMapping rewrites a mapping of very many keys as a merge of short
// ones. The library compares every pair of keys in a mapping, which takes
// minutes for the largest file. No valid mapping is long enough to be split.
func splitLongMapping(content []*yaml.Node) []*yaml.Node {
	const maxNodes = 2 * 128 // keys and values alternate
	if len(content) <= maxNodes {
		return content
	}
	parts := &yaml.Node{Kind: yaml.SequenceNode}
	for part := range slices.Chunk(content, maxNodes) {
		parts.Content = append(parts.Content, &yaml.Node{Kind: yaml.MappingNode, Content: part})
	}
	return []*yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!merge", Value: "<<"}, parts}
}

func yamlError(err error) error {
	cause := oneLine(strings.TrimPrefix(err.Error(), "yaml: "))
	place := ""
	if line, rest, found := strings.Cut(cause, ": "); found && strings.HasPrefix(line, "line ") {
		place, cause = line+": ", rest
	}
	remedy := `indent with spaces, not tabs, and quote addresses such as ":8053" and "[::1]:53"`
	switch {
	case strings.Contains(cause, "exceeded max depth"):
		return fmt.Errorf("%s%w", place, errTooDeep)
	case strings.Contains(cause, "excessive aliasing"):
		return errAliases
	case strings.Contains(cause, "contains itself"):
		remedy = "move the alias out of the value that it stands for"
	case strings.Contains(cause, "alphabetic or numeric character"), strings.Contains(cause, "unknown anchor"):
		remedy = `quote a value that starts with * or &, as in "*.fleet.internal", or YAML takes it for an alias or an anchor`
	}
	return fmt.Errorf("%snot valid YAML (%s); %s", place, cause, remedy)
}
