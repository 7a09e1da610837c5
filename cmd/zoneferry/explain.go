package main

import (
	"errors"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/zoneferry/zoneferry/internal/display"
	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/report"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain NAME [TYPE]",
		Short: "Show what a running gateway does with one query",
		Long: `Explain has a running gateway answer a real query, and shows its route, renaming,
cache state, attempts and answer. The exit status is 1 if the reply is neither
NOERROR nor NXDOMAIN.

With --as it shows what another cluster gets: the export rule that applied, and
each address that was changed or withheld.`,
		Example: "  zoneferry explain web.service.consul.local SRV --admin 127.0.0.1:8153\n" +
			"  zoneferry explain web.service.east.fleet.internal --as west.fleet.internal",
		Args: cobra.RangeArgs(1, 2),
	}
	client := addAdminFlags(cmd)
	as := cmd.Flags().String("as", "", "answer as for an outsider: a `name` in a peer's certificate, or anonymous for export_listen")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		name, qtype := args[0], append(args, "")[1]
		if _, err := dnsname.ParseQuestion(name, qtype); err != nil {
			return usageError{err}
		}
		query := url.Values{"name": {name}, "type": {qtype}}
		if cmd.Flags().Changed("as") {
			if _, err := dnsname.ParseZone(*as); err != nil {
				return usageErrorf("--as takes a name in a peer's certificate, or anonymous: %w", err)
			}
			query.Set("as", *as)
		}
		e, err := show(client, "/explain?"+query.Encode(), describeExplanation)
		if err == nil && e.Rcode != "NOERROR" && e.Rcode != "NXDOMAIN" {
			err = errors.New("the query was not answered")
		}
		return err
	}
	return cmd
}

func describeExplanation(t *table, e *report.Explanation) {
	t.row(e.Name + " " + e.Type)
	t.row()
	for _, step := range e.Steps {
		t.row("", display.Millis(step.AtSeconds), step.Kind, step.Text)
	}
	outcome := e.Rcode + " in " + display.Millis(e.Seconds)
	if e.Reason != "" {
		outcome += ": " + e.Reason
	}
	t.section(outcome)
	for i, records := range [][]string{e.Answer, e.Authority, e.Additional} {
		for _, record := range records {
			t.row("", []string{"answer", "authority", "additional"}[i], record)
		}
	}
}
