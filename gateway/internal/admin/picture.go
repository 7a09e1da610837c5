package admin

import (
	"fmt"
	"strings"

	"github.com/zoneferry/zoneferry/internal/display"
	"github.com/zoneferry/zoneferry/internal/report"
)

// picture is the gateway between its clusters, on the left, and its peers.
type picture struct {
	Height, Middle int
	Boxes          []box
}

type box struct {
	X, Y                 int // its corner
	From, To             int // the ends of its line to the gateway
	Title, Detail, State string
}

// draw lays the picture out. The tables have whatever does not fit.
func draw(status *report.Status) picture {
	const rowHeight = 62
	const maxRows = 8
	var clusters, peers []box
	for _, c := range status.Clusters {
		up := 0
		for _, u := range c.Upstreams {
			if u.State == report.Up {
				up++
			}
		}
		detail := fmt.Sprintf("%s, %s: %d of %d paths", c.Type, c.State, up, len(c.Upstreams))
		title := c.Name
		if c.Cordoned {
			title += " (cordoned)"
		}
		clusters = append(clusters, box{X: 10, From: 290, To: 400, Title: title, Detail: detail, State: c.State})
	}
	if status.Federation != nil {
		for _, p := range status.Federation.Peers {
			b := box{X: 710, From: 710, To: 600, Title: p.Address, Detail: "peer, " + p.State, State: p.State}
			if len(p.Zones) > 0 {
				b.Title = display.Zone(p.Zones[0])
				b.Detail = p.Address + ", " + p.State
			}
			peers = append(peers, b)
		}
	}
	p := picture{Height: rowHeight*min(max(len(clusters), len(peers), 1), maxRows) + 20}
	p.Middle = p.Height / 2
	for _, side := range [][]box{clusters, peers} {
		if len(side) > maxRows {
			last := &side[maxRows-1]
			last.Title = fmt.Sprintf("%d more", len(side)-maxRows+1)
			last.Detail = "listed below"
			last.State = ""
			side = side[:maxRows]
		}
		for i, b := range side {
			b.Y = p.Middle + rowHeight*i - rowHeight*(len(side)-1)/2
			b.Title = clip(b.Title, 30)
			b.Detail = clip(b.Detail, 40)
			p.Boxes = append(p.Boxes, b)
		}
	}
	return p
}

func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-1], "") + "…"
}
