package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zoneferry/zoneferry/gateway"
	"github.com/zoneferry/zoneferry/internal/report"
)

const (
	adminTimeout = 5 * time.Second
	maxAdminBody = 64 << 20
)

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

// base accepts a URL, or whatever the admin key of a configuration accepts.
func (c *adminClient) base() (string, error) {
	if strings.Contains(c.addr, "://") {
		return strings.TrimSuffix(c.addr, "/"), nil
	}
	_, defaultPort, _ := net.SplitHostPort(gateway.DefaultConfig().Admin)
	host, port, err := net.SplitHostPort(c.addr)
	switch {
	case c.addr == "":
		return "", usageErrorf("--admin is empty; give the gateway's admin address")
	case strings.Trim(c.addr, "0123456789") == "":
		port = c.addr
	case err != nil:
		host, port = strings.Trim(c.addr, "[]"), defaultPort
	}
	if ip := net.ParseIP(host); host == "" || ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	return (&url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}).String(), nil
}

// show fetches a route, and prints it as JSON or through describe.
func show[T any](c *adminClient, route string, describe func(*table, *T)) (*T, error) {
	body, err := c.get(route)
	if err != nil {
		return nil, err
	}
	value := new(T)
	if json.Unmarshal(body, value) != nil {
		return nil, fmt.Errorf("%s does not answer like a zoneferry admin port; check --admin", c.addr)
	}
	if c.asJSON {
		_, err = c.cmd.OutOrStdout().Write(body)
		return value, err
	}
	t := newTable(c.cmd.OutOrStdout())
	describe(t, value)
	return value, t.Flush()
}

func (c *adminClient) get(route string) ([]byte, error) {
	base, err := c.base()
	if err != nil {
		return nil, err
	}
	client := http.Client{
		Timeout: adminTimeout, Transport: &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Get(base + route)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("no gateway answers at the admin address: %s; start one, or give its address with --admin", report.Text(failed.Err.Error()))
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAdminBody))
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("the admin port answered HTTP %d: %s", resp.StatusCode, report.Text(strings.TrimSpace(string(body))))
	}
	return body, err
}
