package consuldns

import (
	"testing"

	"github.com/miekg/dns"
)

func TestAReplyNearOneOfConsulsLimitsMayBeTrimmed(t *testing.T) {
	for _, c := range []struct {
		answers   int
		qtype     uint16
		edns, tcp bool
		want      bool
	}{
		{answers: 200, edns: true},
		{answers: 253, edns: true, want: true},
		{answers: 2},
		{answers: 3, want: true},
		{answers: 1024, tcp: true},
		{answers: 1024, qtype: dns.TypeSRV, tcp: true, want: true},
		{answers: 4092, tcp: true, want: true},
	} {
		m := new(dns.Msg).SetQuestion("web.service.consul.", c.qtype)
		m.Answer = make([]dns.RR, c.answers)
		if c.edns {
			m.SetEdns0(4096, false)
		}
		if got := maybeTrimmed(m, 47+16*c.answers, c.tcp); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
