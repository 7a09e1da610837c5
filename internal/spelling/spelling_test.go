package spelling

import (
	"slices"
	"testing"
)

func TestNearestFindsSlipsAndPartsButNotOtherWords(t *testing.T) {
	known := []string{"web", "web-admin", "billing", "db"}
	for word, want := range map[string][]string{
		"wbe": {"web"}, "biling": {"billing"}, "admin": {"web-admin"}, "web-": {"web", "web-admin"}, "queue": nil, "": nil,
	} {
		if got := Nearest(word, known, 2); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
