package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/zoneferry/zoneferry/cmd/zoneferry/internal/adminport"
	"github.com/zoneferry/zoneferry/gateway"
	"github.com/zoneferry/zoneferry/internal/display"
)

const adminTimeout = 5 * time.Second

// adminClient reads from a running gateway's admin port.
type adminClient struct {
	cmd    *cobra.Command
	addr   string
	asJSON bool
}

func addAdminFlags(cmd *cobra.Command) *adminClient {
	c := &adminClient{cmd: cmd}
	cmd.Flags().StringVar(&c.addr, "admin", cmp.Or(os.Getenv("ZONEFERRY_ADMIN"), gateway.DefaultConfig().Admin), "the gateway's admin `address`")
	cmd.Flags().BoolVar(&c.asJSON, "json", false, "print JSON")
	return c
}

// show fetches a route, and prints it as JSON or through describe.
func show[T any](c *adminClient, route string, describe func(*table, *T)) (*T, error) {
	body, err := c.get(route)
	if err != nil {
		return nil, err
	}
	value := new(T)
	if json.Unmarshal(body, value) != nil {
		return nil, c.notAGateway()
	}
	if c.asJSON {
		_, err = c.cmd.OutOrStdout().Write(body)
		return value, err
	}
	t := newTable(c.cmd.OutOrStdout())
	describe(t, value)
	return value, t.Flush()
}

func (c *adminClient) notAGateway() error {
	return fmt.Errorf("%s does not answer like a zoneferry admin port; check --admin", c.addr)
}

func (c *adminClient) get(route string) ([]byte, error) {
	base, err := adminport.URL(c.addr)
	if err != nil {
		return nil, usageErrorf("--admin: %w", err)
	}
	ctx, cancel := context.WithTimeout(c.cmd.Context(), adminTimeout)
	defer cancel()
	body, err := adminport.Get(ctx, base+route)
	if _, answered := errors.AsType[adminport.StatusError](err); answered {
		return nil, fmt.Errorf("the admin port answered %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("no gateway answers at the admin address: %s; start one, or give its address with --admin", display.Text(err.Error()))
	}
	return body, nil
}
