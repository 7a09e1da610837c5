package speed

import (
	"fmt"
	"strings"
)

// panel is one workload's bars.
type panel struct {
	title   string
	entries []*entry
}

// chart draws the median costs. Each panel has a scale of its own.
func chart(panels []panel) string {
	const width, barsAt, barsWidth, row = 640, 110, 440, 22
	var body strings.Builder
	y := row
	fmt.Fprintf(&body, "<text x='12' y='%d'>CPU microseconds for one answer; shorter is better</text>\n", y)
	for _, p := range panels {
		y += row * 3 / 2
		fmt.Fprintf(&body, "<text x='12' y='%d' font-weight='bold'>%s</text>\n", y, p.title)
		most := 0.0
		for _, e := range p.entries {
			most = max(most, median(e.figures))
		}
		for i, e := range p.entries {
			y += row
			colour, length := "#9aa5b1", int(barsWidth*median(e.figures)/most)
			if i == 0 {
				colour = "#0b7285"
			}
			fmt.Fprintf(&body, "<text x='12' y='%d'>%s</text><rect x='%d' y='%d' width='%d' height='15' fill='%s'/><text x='%d' y='%d'>%.1f</text>\n",
				y, e.label, barsAt, y-12, length, colour, barsAt+length+6, y, median(e.figures))
		}
	}
	return fmt.Sprintf("<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='13'>\n"+
		"<rect width='100%%' height='100%%' fill='white'/>\n%s</svg>\n", width, y+row, body.String())
}
