package listen

import (
	"context"
	"net"

	"github.com/zoneferry/zoneferry/internal/ports"
)

// TCP listens on addr. If it cannot, the error says who holds the port and
// what to do; key is the setting that the address came from.
func TCP(addr, key string) (net.Listener, error) {
	// Every user closes idle connections itself, sooner than keep-alives would.
	config := net.ListenConfig{KeepAlive: -1, Control: limitUnsent}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), ports.Network("tcp", addr), addr)
	if err != nil {
		return nil, ports.Explain(err, "tcp", addr, key)
	}
	return listener, nil
}
