//go:build !linux

package listen

func holder(_, _ string) string { return unseenHolder }
