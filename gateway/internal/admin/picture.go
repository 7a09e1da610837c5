package admin

import (
	"fmt"

	"github.com/zoneferry/zoneferry/internal/display"
	"github.com/zoneferry/zoneferry/internal/report"
)

// shownBoxes bounds each side of the picture. The tables have the rest.
const shownBoxes = 4

// picture is the gateway between its clusters and its peers.
type picture struct {
	Clusters, Peers []box
}

type box struct {
	Title, Detail string
	Target        string // the id of its row
	Severity      severity
}

// draw takes rows that have the least healthy first, so those are the ones drawn.
func draw(clusters []clusterRow, peers []peerRow, zones []report.Zone) picture {
	cordoned := map[string]bool{}
	for _, z := range zones {
		cordoned[z.Name] = z.Cordoned
	}
	var p picture
	for _, c := range clusters {
		b := box{Title: c.Name, Target: c.ID, Severity: c.Problems.Worst()}
		b.Detail = fmt.Sprintf("%s, %s: %d of %d paths", c.Type, c.Health, c.PathsUp, len(c.Upstreams))
		if c.Cordoned {
			b.Title += " (cordoned)"
		}
		p.Clusters = append(p.Clusters, b)
	}
	for _, peer := range peers {
		b := box{Title: peer.Address, Detail: "peer, " + peer.State, Target: peer.ID, Severity: peer.Problems.Worst()}
		if len(peer.Zones) > 0 {
			b.Title = display.Zone(peer.Zones[0])
			b.Detail = peer.Address + ", " + peer.State
			if cordoned[peer.Zones[0]] {
				b.Title += " (cordoned)"
				b.Severity = max(b.Severity, warn)
			}
		}
		p.Peers = append(p.Peers, b)
	}
	return picture{Clusters: fold(p.Clusters, "clusters"), Peers: fold(p.Peers, "peers")}
}

// fold replaces the boxes that do not fit with one that counts them.
func fold(boxes []box, target string) []box {
	if len(boxes) <= shownBoxes {
		return boxes
	}
	rest := boxes[shownBoxes-1:]
	more := box{Title: fmt.Sprintf("%d more", len(rest)), Detail: "listed below", Target: target, Severity: rest[0].Severity}
	return append(boxes[:shownBoxes-1], more)
}
