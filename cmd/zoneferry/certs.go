package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zoneferry/zoneferry/internal/certs"
	"github.com/zoneferry/zoneferry/internal/dnsname"
)

func newCertsCommand() *cobra.Command {
	var (
		dir   string
		days  int
		renew bool
	)
	cmd := &cobra.Command{
		Use:   "certs --dir DIR NAME...",
		Short: "Make a CA and gateway certificates for a federation",
		Long: `Make ca.crt and ca.key in DIR if they are absent, then NAME.crt and NAME.key for
each NAME. A gateway may announce the zones at or below the names in its
certificate. "a,b" puts two names in one certificate, filed under the first.
Files that exist are kept. The hash of each public key is printed, as
federation.deny takes it.

With --renew, each NAME's pair is replaced by one with a new key and the same
names. That is safe in a folder that a running gateway reads.`,
		Example: "  zoneferry certs --dir pki east.fleet.internal west.fleet.internal",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return makeCerts(cmd, dir, days, renew, args) },
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the `folder` that holds the CA and gets the certificates")
	cmd.Flags().IntVar(&days, "days", 365, "how long the gateways' certificates are valid")
	cmd.Flags().BoolVar(&renew, "renew", false, "replace the pairs, which must exist, with new ones")
	return cmd
}

func makeCerts(cmd *cobra.Command, dir string, days int, renew bool, args []string) error {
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
	notAfter := time.Now().AddDate(0, 0, days)
	if renew {
		return renewPairs(cmd.OutOrStdout(), dir, wanted, notAfter)
	}
	return issuePairs(cmd.OutOrStdout(), dir, wanted, notAfter)
}

func issuePairs(out io.Writer, dir string, wanted [][]string, notAfter time.Time) error {
	ca, err := certs.OpenCA(dir)
	if err != nil {
		return err
	}
	tell := func(pair certs.Pair) {
		verb := "kept"
		if pair.Made {
			verb = "made"
		}
		_, _ = fmt.Fprintln(out, verb, pair.Cert, "and", pair.Key) // the files are what matters
	}
	tell(ca.Pair)
	for _, names := range wanted {
		pair, err := ca.Issue(names, notAfter)
		if err == nil && !pair.Made {
			err = ca.Covers(pair, names)
		}
		if err != nil {
			return err
		}
		tell(pair)
		if err := printKeyHash(out, pair); err != nil {
			return err
		}
	}
	return nil
}

func renewPairs(out io.Writer, dir string, wanted [][]string, notAfter time.Time) error {
	// OpenCA would make a new CA, which no peer trusts.
	if _, err := os.Stat(filepath.Join(dir, "ca.key")); err != nil {
		return fmt.Errorf("%w; renew in the folder that holds the fleet's CA", err)
	}
	ca, err := certs.OpenCA(dir)
	if err != nil {
		return err
	}
	for _, names := range wanted {
		pair, old, err := ca.Renew(names, notAfter)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintln(out, "renewed", pair.Cert, "and", pair.Key) // the files are what matters
		if err := printKeyHash(out, pair); err != nil {
			return err
		}
		_, _ = fmt.Fprintln(out, "  old key hash", certs.KeyHash(old))
	}
	return nil
}

func printKeyHash(out io.Writer, pair certs.Pair) error {
	leaf, err := pair.Leaf()
	if err == nil {
		_, _ = fmt.Fprintln(out, "  key hash", certs.KeyHash(leaf)) // the files are what matters
	}
	return err
}
