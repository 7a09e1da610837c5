package listen

import (
	"fmt"
	"testing"
)

// Bursts around busyAfter switch the waker off and on with datagrams in flight.
// One that it failed to wake the reader for would never be answered.
func TestNoDatagramIsMissedAsTheWakerSwitches(t *testing.T) {
	client := dial(t, "udp", serve(t, Options{}, nil).Addrs()[0])
	for round := range 400 {
		burst := []int{busyAfter - 1, 1, busyAfter, 1, busyAfter + 1, batchSize + 1}[round%6]
		for i := range burst {
			write(t, client, fmt.Append(nil, i))
		}
		for i := range burst {
			wantReply(t, client, fmt.Sprint("127.0.0.1: ", i))
		}
	}
}

func TestAReaderWhoseWakerIsBrokenKeepsLooking(t *testing.T) {
	w, err := newWaker(-1)
	if err != nil {
		t.Fatal(err)
	}
	defer w.close()
	reads := 0
	w.readLoop(func() int { reads++; return 0 }, func() bool { return reads == 3 })
	if w.on {
		t.Error("the waker is on, with no socket")
	}
}
