package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zoneferry/zoneferry/gateway"
)

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Validate a configuration without using the network",
		Long: `Check reads the same file, flags and ZONEFERRY_* variables as serve. It prints
what would be served, or else the problems, each with its key and a remedy. A
doubtful setting gets a warning, and the exit status is still 0.`,
		Example: "  zoneferry check --config zoneferry.yaml",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageErrorf("check takes no arguments; to check a file, use --config %s", args[0])
			}
			return nil
		},
	}
	source := addConfigFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := source.load()
		if err != nil {
			return err
		}
		_, err = io.WriteString(cmd.OutOrStdout(), summarize(cfg)+listWarnings(cfg.Warnings()))
		return err
	}
	return cmd
}

func listWarnings(warnings []gateway.Warning) string {
	var b strings.Builder
	for _, w := range warnings {
		fmt.Fprintf(&b, "\nwarning %s: %s: %s\n  fix: %s\n", w.Code, w.Key, w.Message, w.Fix)
	}
	return b.String()
}

// describeExport writes a rule on one line, with the keys of the file.
func describeExport(rule gateway.Export) string {
	var parts []string
	add := func(key string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			parts = append(parts, key+" "+text)
		}
	}
	add("services", cmp.Or(strings.Join(rule.Services, ", "), "*"))
	add("except", rule.Except...)
	add("tag", rule.Tag)
	add("to", rule.To...)
	add("via", rule.Via...)
	if rule.Port != nil {
		add("port", fmt.Sprint(*rule.Port))
	}
	add("tagged_address", rule.TaggedAddress)
	add("keep", rule.Keep...)
	return strings.Join(parts, "; ")
}

// summarize shows how a configuration was understood, with defaults filled in.
func summarize(cfg gateway.Config) string {
	var b strings.Builder
	row := func(label string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			fmt.Fprintf(&b, "%-12s %s\n", label, text)
		}
	}
	b.WriteString("The configuration is valid.\n")
	row("listen", cfg.Listen...)
	row("exports on", cfg.ExportListen...)
	row("admin", cmp.Or(cfg.Admin, "off"))
	row("allow", cfg.Allow...)
	row("proxy from", cfg.ProxyProtocol.From...)
	row("nameservers", cfg.Nameservers...)
	row("aliases via", cfg.AliasResolvers...)
	for _, c := range cfg.Clusters {
		traits := fmt.Sprintf("type %s, transport %s, policy %s", c.Type, c.Transport, c.Policy)
		if c.ShortNames {
			traits += ", short names"
		}
		row("cluster", fmt.Sprintf("%s (%s)", c.Name, traits))
		row("  zones", c.Zones...)
		row("  domain", c.Domain)
		row("  upstreams", c.Upstreams...)
		row("  api", c.Consul.Address)
		row("  service", c.Consul.DNSService)
		row("  reverse", c.Reverse...)
		row("  networks", c.Networks...)
		for _, rule := range c.Exports {
			row("  export", describeExport(rule))
		}
	}
	for _, t := range cfg.Translate {
		row("translate", fmt.Sprintf("%s from %s to %s", t.Zone, t.From, t.To))
	}
	for _, g := range cfg.Groups {
		row("group", fmt.Sprintf("%s (%s)", g.Zone, g.Mode))
		row("  members", g.Members...)
	}
	row("federation", cfg.Federation.Listen)
	row("  advertise", cfg.Federation.Advertise)
	row("  peers", cfg.Federation.Peers...)
	row("  replicas", cfg.Federation.Replicas)
	row("  accept", cfg.Federation.Accept...)
	return b.String()
}
