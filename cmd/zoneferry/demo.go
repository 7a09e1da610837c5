package main

import (
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/zoneferry/zoneferry/gateway"
	"github.com/zoneferry/zoneferry/internal/sample"
)

func newDemoCommand() *cobra.Command {
	var listen, admin string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run the gateway over a built-in sample catalog",
		Long:  "Run the real gateway over a small built-in stand-in for Consul. Nothing needs to be installed.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return demo(cmd, listen, admin) },
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:8053", "`address` to answer on")
	cmd.Flags().StringVar(&admin, "admin", gateway.DefaultConfig().Admin, "`address` of the admin HTTP server; \"\" turns it off")
	return cmd
}

func demo(cmd *cobra.Command, listen, admin string) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	catalog, err := sample.Start("dc1", sample.East())
	if err != nil {
		return err
	}
	defer catalog.Close()

	cfg := gateway.DefaultConfig()
	cfg.Listen, cfg.Admin, cfg.Log.Level = []string{listen}, admin, "warn"
	cfg.Clusters = []gateway.Cluster{{Name: "east", Zones: []string{"consul.local"}, Upstreams: []string{catalog.Addr()}}}
	log, _ := newLogger(cmd.ErrOrStderr(), cfg.Log)
	g, err := gateway.New(cfg, log)
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(g.Status().Listen[0])
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), demoText, host, port) // it serves whether or not anyone reads this
	g.Run(ctx)
	return nil
}

const demoText = `zoneferry is answering on %[1]s port %[2]s. Behind it is a built-in stand-in
for Consul with a sample catalog, not a real Consul. In another terminal, try:

  dig @%[1]s -p %[2]s +short web.service.consul.local
  dig @%[1]s -p %[2]s +short web.service.consul.local SRV

Ctrl-C stops it.
`
