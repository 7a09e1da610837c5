//go:build !linux

package listen

func bindUDP(addr string) ([]udpSocket, error) { return bindPortable(addr) }
