package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/zoneferry/zoneferry/internal/display"
)

// table prints aligned rows. Every cell is escaped, since much of it came from
// the network and a terminal would obey its control characters.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) *table { return &table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

// row ignores errors, which Flush reports.
func (t *table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = display.Escape(cell)
	}
	_, _ = fmt.Fprintln(t, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
}

// section starts a table with columns of its own.
func (t *table) section(titles ...string) {
	t.row()
	t.row(titles...)
}
