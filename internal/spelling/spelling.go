// Package spelling finds what a mistyped word may have been meant to be. It
// imports nothing of ours.
package spelling

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Nearest returns up to limit of the known words that are near to word, the
// nearest first. A word is near if few edits lead to it, or if one holds the other.
func Nearest(word string, known []string, limit int) []string {
	// More than one edit in three letters is another word, not a slip.
	mostEdits := max(1, len(word)/3)
	distances := map[string]int{}
	for _, candidate := range known {
		distance := mostEdits + 1
		if max(len(word)-len(candidate), len(candidate)-len(word)) <= mostEdits {
			distance = Distance(word, candidate)
		}
		overlaps := min(len(word), len(candidate)) >= 3 && (strings.Contains(candidate, word) || strings.Contains(word, candidate))
		if distance <= mostEdits || overlaps {
			distances[candidate] = min(distance, mostEdits+1)
		}
	}
	near := slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(distances[a]-distances[b], strings.Compare(a, b))
	})
	return near[:min(len(near), limit)]
}

// Distance counts insertions, deletions, changes and swaps of neighbours.
func Distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			if i == 0 || j == 0 {
				d[i][j] = i + j
				continue
			}
			change := d[i-1][j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			d[i][j] = min(change, d[i-1][j]+1, d[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d[i][j] = min(d[i][j], d[i-2][j-2]+1)
			}
		}
	}
	return d[len(a)][len(b)]
}
