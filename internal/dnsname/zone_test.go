package dnsname

import (
	"strings"
	"testing"
)

func TestParseZoneAcceptsWhatPeopleType(t *testing.T) {
	longest := strings.Repeat(strings.Repeat("a", 63)+".", 3) + strings.Repeat("b", 61)
	for typed, want := range map[string]string{
		"consul":           "consul.",
		" .Consul.LOCAL. ": "consul.local.",
		"_x.a-1.example":   "_x.a-1.example.",
		".":                ".",
		longest:            longest + ".",
	} {
		if got, err := ParseZone(typed); got != want || err != nil {
			t.Errorf("ParseZone(%q) = %q, %v; want %q", typed, got, err, want)
		}
	}
}

func TestParseZoneNamesTheCause(t *testing.T) {
	for typed, want := range map[string]string{
		"":                               "is empty",
		"..":                             "empty label",
		"a..b":                           "empty label",
		"*.consul":                       "wildcard",
		"a b":                            "contains ' '",
		"a\n{":                           `contains '\n'`,
		`a\.consul`:                      `contains '\\'`,
		"\u212aube":                      "U+212A", // The Kelvin sign, whose lower case is an ASCII k.
		strings.Repeat("a", 64):          "label of 64",
		strings.Repeat("a.", 126) + "ab": "254 characters",
	} {
		if _, err := ParseZone(typed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseZone(%q) gave %v, want an error with %q", typed, err, want)
		}
	}
}
