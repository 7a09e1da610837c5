//go:build !linux

package listen

import "syscall"

// Here the kernel's send queues are neither limited nor counted.

func limitUnsent(_, _ string, _ syscall.RawConn) error { return nil }

func (c *conn) sendQueue() int64 { return 0 }

func (c *conn) progress() progress { return progress{} }
