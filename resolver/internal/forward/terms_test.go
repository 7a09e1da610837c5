package forward

import (
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
	"github.com/zoneferry/zoneferry/resolver/internal/upstream"
)

func TestTermsDecideHowLongAnAnswerIsKept(t *testing.T) {
	const hold, leaseTime, longTTL = time.Second, 30 * time.Second, 90 * time.Second
	covered := lease.Terms{Covered: true}
	nxdomain := &dns.Msg{MsgHdr: dns.MsgHdr{Rcode: dns.RcodeNameError}}
	for name, c := range map[string]struct {
		terms             lease.Terms
		reply             upstream.Reply
		additional, chain string
		ttl, want         time.Duration
	}{
		"not watched":         {want: hold},
		"watched":             {terms: covered, want: leaseTime},
		"a longer TTL":        {terms: covered, ttl: longTTL, want: longTTL},
		"just changed":        {terms: lease.Terms{Covered: true, Settling: true}, ttl: longTTL, want: 25 * time.Millisecond},
		"NXDOMAIN":            {terms: covered, reply: upstream.Reply{Msg: nxdomain}, want: leaseTime},
		"NXDOMAIN by ACLs":    {terms: covered, reply: upstream.Reply{Msg: nxdomain, Denied: true}, ttl: longTTL, want: hold},
		"perhaps partial":     {terms: covered, reply: upstream.Reply{Partial: true}, want: hold},
		"a node's address":    {terms: covered, additional: "n1.node.dc1.consul. 0 A 10.0.0.2", want: leaseTime},
		"a node by host name": {terms: covered, additional: "n5.node.consul. 0 A 10.0.0.2", want: hold},
		"a chased address":    {terms: covered, additional: "db.example. 0 A 10.0.0.2", want: hold},
		"a chased host name":  {terms: covered, chain: "web.service.consul. 0 CNAME db.example.", want: hold},
	} {
		var res source.Result
		res.Additional = records(t, c.additional)
		res.Chain = records(t, c.chain)
		applyTerms(&res, c.terms, c.reply, "consul.")
		if got := res.Expiry(0, c.ttl, hold, leaseTime); got != c.want {
			t.Errorf("%s: kept for %s, want %s", name, got, c.want)
		}
	}
}

func records(t *testing.T, text string) []dns.RR {
	t.Helper()
	if text == "" {
		return nil
	}
	rr, err := dns.NewRR(text)
	if err != nil {
		t.Fatal(err)
	}
	return []dns.RR{rr}
}
