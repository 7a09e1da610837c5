package measure

import (
	"errors"
	"time"

	"github.com/prometheus/procfs"
)

// sampleEvery is short beside the life of a query that waits for its upstream.
const sampleEvery = 20 * time.Millisecond

// Usage is what a process has taken from the machine, as Linux's /proc tells it.
type Usage struct {
	RSS, PeakRSS uint64        // bytes
	Files        int           // open descriptors
	CPU          time.Duration // user and system time, in steps of 10 ms
}

// ReadUsage returns a process's usage now. PeakRSS and CPU count from its start.
func ReadUsage(pid int) (Usage, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return Usage{}, err
	}
	status, statusErr := proc.NewStatus()
	stat, statErr := proc.Stat()
	files, filesErr := proc.FileDescriptorsLen()
	return Usage{
		RSS: status.VmRSS, PeakRSS: status.VmHWM, Files: files,
		CPU: time.Duration(stat.CPUTime() * float64(time.Second)),
	}, errors.Join(statusErr, statErr, filesErr)
}

// UsageDuring runs work and returns a process's usage at its end, except that
// Files is the most seen meanwhile and CPU is only what was spent meanwhile.
func UsageDuring(pid int, work func()) (Usage, error) {
	before, err := ReadUsage(pid)
	if err != nil {
		return Usage{}, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	files := before.Files
	for finished := false; ; {
		select {
		case <-done:
			finished = true
		case <-time.After(sampleEvery):
		}
		now, err := ReadUsage(pid)
		if files = max(files, now.Files); finished || err != nil {
			<-done
			now.Files, now.CPU = files, now.CPU-before.CPU
			return now, err
		}
	}
}
