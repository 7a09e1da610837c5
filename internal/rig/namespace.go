package rig

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// isolatedVariable holds the name of the test that a process was started for.
const isolatedVariable = "RIG_ISOLATED"

// Isolated runs body in a copy of the test process that has network and mount
// namespaces of its own. There it is root, every port is free, and nothing but
// loopback can be reached. Code before the call runs in both processes.
func Isolated(t *testing.T, body func(t *testing.T)) {
	t.Helper()
	if os.Getenv(isolatedVariable) == t.Name() {
		Output(t, "ip", "link", "set", "lo", "up")
		body(t)
		return
	}
	if runtime.GOOS != "linux" {
		unavailable(t, "network namespaces need Linux")
	}
	flags := "-nm"
	if os.Geteuid() != 0 {
		flags += "r"
	}
	if trial := Start(t, "unshare", flags, Program(t, "ip"), "link", "set", "lo", "up"); trial.Wait() != 0 {
		unavailable(t, "cannot make namespaces: "+trial.Log())
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.Command(Program(t, "unshare"), flags, self, "-test.v", "-test.timeout=5m", "-test.run="+pattern)
	// Built out here, where modules can still be downloaded.
	cmd.Env = []string{isolatedVariable + "=" + t.Name(), binaryVariable + "=" + Binary(t)}
	child := StartCommand(t, cmd)
	switch status, log := child.Wait(), child.Log(); {
	case status != 0:
		t.Fatalf("failed in its namespace, with status %d", status)
	case strings.Contains(log, "--- SKIP: "):
		t.Skipf("skipped, in whole or part, in its namespace:\n%s", log)
	case !strings.Contains(log, "--- PASS: "+t.Name()+" "):
		t.Fatal("did not run in its namespace")
	}
}

// Overlay makes the file at path read as content, within [Isolated] only.
func Overlay(t *testing.T, path, content string) {
	t.Helper()
	if os.Getenv(isolatedVariable) == "" {
		t.Fatalf("outside rig.Isolated, this would replace the machine's own %s", path)
	}
	Output(t, "mount", "--bind", File(t, "overlay", content), path)
}
