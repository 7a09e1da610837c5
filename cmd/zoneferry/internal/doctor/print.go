package doctor

import (
	"fmt"
	"strings"
)

// Count returns how many findings have a severity.
func Count(findings []Finding, severity string) (n int) {
	for _, f := range findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

// Summary counts the errors and warnings, in words.
func Summary(findings []Finding) string {
	return count(Count(findings, Error), "error") + " and " + count(Count(findings, warning), "warning")
}

// Format lays findings out for people. Lines are wrapped at width, unless it is 0.
func Format(findings []Finding, width int, colour bool) string {
	const red, green, yellow = 31, 32, 33
	paint := func(code int, text string) string {
		if !colour {
			return text
		}
		return fmt.Sprintf("\x1b[%dm%s\x1b[0m", code, text)
	}
	var b strings.Builder
	for _, f := range findings {
		if f.Verdict.Code != "" {
			f.Message += " (Verdict: " + f.Verdict.Code + ".)"
		}
		if f.Severity == info {
			fmt.Fprintf(&b, "%s %s\n", paint(green, fmt.Sprintf("%-7s", f.Code)), wrap(f.Message, width))
			continue
		}
		if b.Len() > 0 {
			b.WriteByte('\n')
		}
		code := yellow
		if f.Severity == Error {
			code = red
		}
		fmt.Fprintf(&b, "%s\n%s%s\n%[2]s%[4]s\n", paint(code, fmt.Sprintf("%-7s %s", f.Severity, f.Code)),
			indent, wrap(f.Message, width), wrap("Fix: "+f.Fix, width))
	}
	return b.String()
}

const indent = "        "

// wrap breaks text that starts after the indent, at spaces only, so that names
// and addresses can be copied whole.
func wrap(text string, width int) string {
	if width == 0 {
		return text
	}
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(indent)+len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n"+indent)
}
