package measure

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// Header starts a Markdown table.
func Header(w io.Writer, titles ...any) {
	Row(w, titles...)
	fmt.Fprintln(w, strings.Repeat("|---", len(titles))+"|")
}

// Row writes one line of a Markdown table, with durations in milliseconds.
func Row(w io.Writer, cells ...any) {
	for _, cell := range cells {
		if d, ok := cell.(time.Duration); ok {
			cell = Millis(d)
		}
		fmt.Fprintf(w, "| %v ", cell)
	}
	fmt.Fprintln(w, "|")
}

// Millis rounds up, so that a wait just over a target never looks within it.
func Millis(d time.Duration) string {
	return fmt.Sprintf("%d ms", (d + time.Millisecond - 1).Milliseconds())
}

// Percent rounds down, so that only the whole is 100%.
func Percent(part, whole int) string {
	if whole == 0 {
		return "none asked"
	}
	return fmt.Sprintf("%g%%", float64(1000*part/whole)/10)
}

// Verdict words whether a target was met.
func Verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}
