package listen

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
)

// TCP listens on addr. If it cannot, the error says who holds the port and
// what to do; key is the setting that the address came from.
func TCP(addr, key string) (net.Listener, error) {
	// Every user closes idle connections itself, sooner than keep-alives would.
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), network("tcp", addr), addr)
	if err != nil {
		return nil, explain(err, "tcp", addr, key)
	}
	return listener, nil
}

// explain adds the cause and the ways out to a failed bind.
func explain(err error, protocol, addr, key string) error {
	var errno syscall.Errno
	if !errors.As(err, &errno) {
		return fmt.Errorf("%s: %w", key, err)
	}
	failed := fmt.Errorf("%s: cannot bind %s %s: %w", key, strings.ToUpper(protocol), addr, errno)
	switch errno {
	case syscall.EADDRINUSE:
		ways := "stop it, or set " + key + " to another port or to one address that it does not hold"
		if key == "listen" {
			ways += " (clients can still use port 53 through a Service or a balancer that maps it to ours)"
		}
		return fmt.Errorf("%w; it is held by %s; %s", failed, holder(protocol, addr), ways)
	case syscall.EACCES:
		return fmt.Errorf("%w; use a port above 1023, or grant CAP_NET_BIND_SERVICE", failed)
	case syscall.EADDRNOTAVAIL:
		return fmt.Errorf("%w; this machine does not have that address; use one that it has, or a port alone", failed)
	}
	return failed
}

const unseenHolder = "a process that is not visible from here (try `ss -lntup` or `lsof -i` as root on the host)"
