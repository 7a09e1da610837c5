// Package problems collects what is wrong with a configuration, within bounds
// that keep the list fit for a terminal, a log line and /status. It imports
// nothing of ours.
package problems

import (
	"errors"
	"fmt"
	"strings"
)

const (
	// MaxListed is how many problems are spelled out. The rest are counted.
	MaxListed = 50
	// maxLength bounds one problem in bytes, since it may quote a value of any size.
	maxLength = 1000
)

// List holds the first problems and counts the rest. The zero value is empty.
type List struct {
	listed  []error
	Omitted Omitted
}

// Omitted is the number of problems beyond those listed. It is the last of the
// errors that [List.Err] joins, unless it is zero.
type Omitted int

func (n Omitted) Error() string { return fmt.Sprintf("and %d more", int(n)) }

// Addf adds a problem of the form "key: text".
func (l *List) Addf(key, format string, args ...any) {
	if len(l.listed) == MaxListed {
		l.Omitted++
		return
	}
	l.listed = append(l.listed, Shorten(fmt.Errorf("%s: %w", key, fmt.Errorf(format, args...))))
}

// Err joins the problems, one on each line. It is nil if there are none.
func (l *List) Err() error {
	err := errors.Join(l.listed...)
	if l.Omitted > 0 {
		return errors.Join(err, l.Omitted)
	}
	return err
}

// Split undoes [List.Err].
func Split(err error) (lines []string, omitted Omitted) {
	if err == nil {
		return nil, 0
	}
	lines = strings.Split(err.Error(), "\n")
	if errors.As(err, &omitted) {
		lines = lines[:len(lines)-1]
	}
	return lines, omitted
}

// Shorten cuts the middle out of a long problem. That keeps the key at its
// start and the remedy at its end.
func Shorten(err error) error {
	text := err.Error()
	if len(text) <= maxLength {
		return err
	}
	const half = maxLength / 2
	return errors.New(strings.ToValidUTF8(text[:half]+"..."+text[len(text)-half:], ""))
}
