package configfile

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// A half-written file may be valid, and lack a cluster. It has to stand
	// unchanged for this long, or briefly when someone has said that it is done.
	settle       = 500 * time.Millisecond
	settleForced = 20 * time.Millisecond
	// poll catches what notifications miss: a link's target in another folder,
	// a network file system, a machine that is out of watches.
	poll = 3 * time.Second
)

// reading is the outcome of one Read.
type reading struct {
	data []byte
	err  error
}

func (r reading) equal(other reading) bool {
	if r.err != nil || other.err != nil {
		return r.err != nil && other.err != nil && r.err.Error() == other.err.Error()
	}
	return bytes.Equal(r.data, other.data)
}

// Watch calls changed whenever the file has settled on something other than
// last, and after each value on force, until ctx ends. A file that cannot be
// read is reported once, and watched for still.
func Watch(ctx context.Context, path string, last []byte, force <-chan os.Signal, changed func(data []byte, err error)) {
	var (
		events   <-chan fsnotify.Event
		failures <-chan error
	)
	// The folder, because editors and ConfigMaps replace the file itself.
	if watcher, err := fsnotify.NewWatcher(); err == nil {
		defer watcher.Close()
		if watcher.Add(filepath.Dir(path)) == nil {
			events, failures = watcher.Events, watcher.Errors
		}
	}
	ticker := time.NewTicker(poll)
	defer ticker.Stop()

	var (
		seen    = reading{data: last}
		latest  = seen
		forced  bool
		settled <-chan time.Time
	)
	for {
		due, quiet := false, settle
		select {
		case <-ctx.Done():
			return
		case event := <-events:
			// A ConfigMap swaps a link named ..data.
			if name := filepath.Base(event.Name); name != filepath.Base(path) && !strings.HasPrefix(name, "..") {
				continue
			}
		case <-failures:
		case <-ticker.C:
		case <-force:
			forced, quiet, settled = true, settleForced, nil
		case <-settled:
			due, settled = true, nil
		}
		var now reading
		now.data, now.err = Read(path)
		switch moved := !now.equal(latest); {
		case moved, forced && settled == nil && !due:
			latest, settled = now, time.After(quiet)
		case due && (forced || !now.equal(seen)):
			seen, forced = now, false
			changed(now.data, now.err)
		}
	}
}
