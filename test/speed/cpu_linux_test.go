package speed

import (
	"os"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// cpus keeps the server under test on one CPU, and all else on another.
type cpus struct{ server, load int }

func splitCPUs(b *testing.B) cpus {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil || allowed.Count() < 2 {
		b.Skip("the benchmark needs two CPUs")
	}
	var ids []int
	for id := 0; len(ids) < allowed.Count(); id++ {
		if allowed.IsSet(id) {
			ids = append(ids, id)
		}
	}
	b.Cleanup(func() { setAffinity(b, &allowed) })
	// Neighbours may be two threads of one core.
	c := cpus{server: ids[0], load: ids[len(ids)-1]}
	pin(b, c.load)
	return c
}

// onServerCPU runs start, whose children inherit the CPU and see no other.
func (c cpus) onServerCPU(b *testing.B, start func()) {
	pin(b, c.server)
	defer pin(b, c.load)
	start()
}

func pin(b *testing.B, cpu int) {
	var set unix.CPUSet
	set.Set(cpu)
	setAffinity(b, &set)
}

func setAffinity(b *testing.B, set *unix.CPUSet) {
	for range 2 { // a thread may have been born during the first pass
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil {
			b.Fatal(err)
		}
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			_ = unix.SchedSetaffinity(id, set) // it may have exited
		}
	}
}

// cpuTime reads a process's CPU clock, which is exact where /proc counts ticks.
func cpuTime(b *testing.B, pid int) time.Duration {
	const schedClock = 2 // as clock_getcpuclockid(3) builds it
	var now unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedClock), &now); err != nil {
		b.Fatal(err)
	}
	return time.Duration(now.Nano())
}
