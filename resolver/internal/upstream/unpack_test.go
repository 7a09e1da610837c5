package upstream

import (
	"reflect"
	"testing"

	"github.com/miekg/dns"
)

// FuzzUnpack checks that a reply reads exactly as miekg/dns reads it.
func FuzzUnpack(f *testing.F) {
	q := Question{Name: "web.service.consul.", Type: dns.TypeSRV}
	framed, err := q.frame(nil)
	if err != nil {
		f.Fatal(err)
	}
	asked := q.within(framed)
	reply := new(dns.Msg).SetQuestion(q.Name, q.Type).SetEdns0(1232, false)
	for i, text := range []string{
		"web.service.consul. 0 A 10.0.0.1", "web.service.consul. 5 SRV 1 1 80 n1.node.dc1.consul.", `web.service.consul. 0 TXT "a" "b"`,
		"consul. 0 SOA ns.consul. h.consul. 1 2 3 4 5", "n1.node.dc1.consul. 0 AAAA ::1", "web.service.consul. 0 CNAME a.web.service.consul.",
	} {
		rr, err := dns.NewRR(text)
		if err != nil {
			f.Fatal(err)
		}
		section := [...]*[]dns.RR{&reply.Answer, &reply.Answer, &reply.Answer, &reply.Ns, &reply.Extra, &reply.Answer}[i]
		*section, reply.Compress, reply.Rcode = append(*section, rr), i != 1, i*5
		packet, err := reply.Pack()
		if err != nil || unpackEchoed(packet, asked, q) == nil {
			f.Fatalf("a sound reply was not taken (%v):\n%v", err, reply)
		}
		for end := range len(packet) + 1 {
			f.Add(packet[:end])
		}
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		got, err := unpack(packet, asked, q)
		want := new(dns.Msg)
		if wantErr := want.Unpack(packet); (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
			t.Errorf("got (%v)\n%v\nwant (%v)\n%v", err, got, wantErr, want)
		}
	})
}
