package main

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/zoneferry/zoneferry/gateway"
)

func TestLoggerFollowsItsFormatAndAChangeOfLevel(t *testing.T) {
	for format, want := range map[string]string{"text": "level=DEBUG msg=shown", "json": `"level":"DEBUG","msg":"shown"`} {
		var out strings.Builder
		log, level := newLogger(&out, gateway.Log{Level: "warn", Format: format})
		log.Info("hidden")
		level.Set(slog.LevelDebug)
		log.Debug("shown")
		if got := out.String(); !strings.Contains(got, want) || strings.Contains(got, "hidden") {
			t.Errorf("%s: got %q, want only a line with %q", format, got, want)
		}
	}
}
