package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zoneferry/zoneferry/internal/certs"
	"github.com/zoneferry/zoneferry/internal/dnsname"
)

func newCertsCommand() *cobra.Command {
	var (
		dir  string
		days int
	)
	cmd := &cobra.Command{
		Use:   "certs --dir DIR NAME...",
		Short: "Make a CA and gateway certificates for a federation",
		Long: `Make ca.crt and ca.key in DIR if they are absent, then NAME.crt and NAME.key for
each NAME. A gateway may announce the zones at or below the names in its
certificate. "a,b" puts two names in one certificate, filed under the first.
Nothing is overwritten: files that exist are kept.`,
		Example: "  zoneferry certs --dir pki east.fleet.internal west.fleet.internal",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return makeCerts(cmd, dir, days, args) },
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the `folder` that holds the CA and gets the certificates")
	cmd.Flags().IntVar(&days, "days", 365, "how long the gateways' certificates are valid")
	return cmd
}

func makeCerts(cmd *cobra.Command, dir string, days int, args []string) error {
	const maxDays = 3650 // the CA's own life
	if dir == "" {
		return usageErrorf("--dir is required; name the folder for the files")
	}
	if days < 1 || days > maxDays {
		return usageErrorf("--days is %d; use 1 to %d", days, maxDays)
	}
	wanted := make([][]string, len(args))
	for i, arg := range args {
		for name := range strings.SplitSeq(arg, ",") {
			zone, err := dnsname.ParseZone(name)
			if err != nil {
				return usageErrorf("%w", err)
			}
			if zone == "." || zone == "ca." {
				return usageErrorf("%q cannot be a certificate's name; use a cluster's zone, such as east.fleet.internal", name)
			}
			wanted[i] = append(wanted[i], strings.TrimSuffix(zone, "."))
		}
	}
	ca, err := certs.OpenCA(dir)
	if err != nil {
		return err
	}
	tell := func(pair certs.Pair) {
		verb := "kept"
		if pair.Made {
			verb = "made"
		}
		_, _ = fmt.Fprintln(cmd.OutOrStdout(), verb, pair.Cert, "and", pair.Key) // the files are what matters
	}
	tell(ca.Pair)
	for _, names := range wanted {
		pair, err := ca.Issue(names, time.Now().AddDate(0, 0, days))
		if err == nil && !pair.Made {
			err = ca.Covers(pair, names)
		}
		if err != nil {
			return err
		}
		tell(pair)
	}
	return nil
}
