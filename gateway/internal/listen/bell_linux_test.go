package listen

import (
	"fmt"
	"testing"
)

// Bursts around quietAfter switch the bell off and on with datagrams in flight.
// One that it failed to ring for would never be answered.
func TestNoDatagramIsMissedAsTheBellSwitches(t *testing.T) {
	client := dial(t, "udp", serve(t, Options{}, nil).Addrs()[0])
	for round := range 400 {
		burst := []int{quietAfter - 1, 1, quietAfter, 1, quietAfter + 1, batchSize + 1}[round%6]
		for i := range burst {
			write(t, client, fmt.Append(nil, i))
		}
		for i := range burst {
			wantReply(t, client, fmt.Sprint("127.0.0.1: ", i))
		}
	}
}

func TestAReaderWhoseBellIsBrokenKeepsLooking(t *testing.T) {
	b, err := newBell(-1)
	if err != nil {
		t.Fatal(err)
	}
	defer b.close()
	reads := 0
	b.drive(func() int { reads++; return 0 }, func() bool { return reads == 3 })
	if b.on {
		t.Error("the bell is on, with no socket")
	}
}
