package peer

import (
	"testing"
	"testing/synctest"
	"time"
)

// Certificates are read once a second, so two rotations end two links just
// quickWindow apart.
func TestEachLostLinkGetsAWholeWindowToBeReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := offline(t, Settings{}, "east.fleet")
		linkAndLose := func() *peer {
			p := m.receive("10.0.0.2:8054", west, []string{west})
			p.session.Store(nil)
			p.expectRedial(errRotated)
			time.Sleep(quickWindow - time.Millisecond)
			return p
		}
		linkAndLose()
		p := linkAndLose()
		wantText(t, "down after the first link's window", p.Down(), "false")
		time.Sleep(2 * time.Millisecond)
		wantText(t, "down after its own", p.Down(), "true")
	})
}
