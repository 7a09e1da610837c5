package ports

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// holder names the process whose socket is in the way of addr.
func holder(protocol, addr string) string {
	host, portText, _ := net.SplitHostPort(addr)
	port, _ := strconv.Atoi(portText)
	want, _ := netip.ParseAddr(host)
	sockets := socketsOn(protocol, want.WithZone(""), uint16(port))
	links, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is valid
	for _, link := range links {
		target, _ := os.Readlink(link)
		if bound, ok := sockets[target]; ok {
			process := filepath.Dir(filepath.Dir(link))
			name, _ := os.ReadFile(process + "/comm")
			return fmt.Sprintf("%q (pid %s, on %s)", strings.TrimSpace(string(name)), filepath.Base(process), bound)
		}
	}
	return unseenHolder
}

// socketsOn returns the addresses of the sockets that clash with one, keyed as
// /proc/PID/fd shows them.
func socketsOn(protocol string, want netip.Addr, port uint16) map[string]netip.AddrPort {
	const localField, stateField, inodeField, listening = 1, 3, 9, "0A"
	sockets := map[string]netip.AddrPort{}
	for _, table := range []string{protocol, protocol + "6"} {
		text, _ := os.ReadFile("/proc/net/" + table)
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			if len(fields) <= inodeField || protocol == "tcp" && fields[stateField] != listening {
				continue
			}
			bound := parseProcAddr(fields[localField])
			everywhere := !want.IsValid() || want.IsUnspecified() || bound.Addr().IsUnspecified()
			if bound.IsValid() && bound.Port() == port && (everywhere || bound.Addr() == want) {
				sockets["socket:["+fields[inodeField]+"]"] = bound
			}
		}
	}
	return sockets
}

// parseProcAddr reads ADDRESS:PORT in hex, where the address is 32-bit words
// in the machine's byte order.
func parseProcAddr(text string) netip.AddrPort {
	host, portText, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(host)
	for word := raw; len(word) >= 4; word = word[4:] {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	ip, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return netip.AddrPortFrom(ip.Unmap(), uint16(port))
}
