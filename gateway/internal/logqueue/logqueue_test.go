package logqueue

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
)

func TestAStalledLogHoldsUpNobodyAndLosesOnlyTheOverflow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		q := Start(slog.New(slog.NewTextHandler(w, nil)))
		q.Logger.With("cluster", "east").Warn("first")
		synctest.Wait()
		for range capacity + 7 {
			q.Logger.Info("more")
		}
		q.Logger.Debug("below the level")
		q.Close()

		go func() { <-q.stopped; w.Close() }()
		text, _ := io.ReadAll(r)
		if n := strings.Count(string(text), "msg=more"); n != capacity || q.Dropped() != 7 || !strings.Contains(string(text), "msg=first cluster=east") {
			t.Errorf("%d lines were written and %d dropped", n, q.Dropped())
		}
	})
}
