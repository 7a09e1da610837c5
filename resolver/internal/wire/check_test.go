package wire

import (
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"golang.org/x/net/dns/dnsmessage"
)

// checkSamples holds sound records, each with the lengths to which its data
// may be cut and still be sound. Most have none.
var checkSamples = map[string]func(n int) bool{
	"A 10.0.0.1": nil, "AAAA ::1": nil, "AAAA ::ffff:10.0.0.1": nil, "SRV 0 0 0 .": nil, "SRV 1 1 80 a.": nil,
	"CNAME a.": nil, "NS a.": nil, "PTR a.": nil, "DNAME a.": nil, "MX 0 .": nil, `TXT ""`: nil, `SPF "a"`: nil,
	"SOA a. b. 0 0 0 0 0": nil, "SOA a. b. 1 2 3 4 5": nil, `HINFO "RFC8482" ""`: nil, "GPOS 1 2 3": nil,
	`NAPTR 1 1 "" "" "" .`: nil, "AFSDB 1 a.": nil, "KX 1 a.": nil, "LP 1 a.": nil, "MINFO a. b.": nil,
	"PX 1 a. b.": nil, "RP a. .": nil, "RT 1 a.": nil, "TALINK a. b.": nil, "L32 1 10.0.0.1": nil,
	"L64 1 0000:0000:0000:0000": nil, "NID 1 0000:0000:0000:0000": nil, "LOC 1 N 1 E 0m": nil, "NSEC3PARAM 1 0 0 -": nil,
	"NSEC3PARAM 1 0 0 abcd": nil, "AMTRELAY 1 0 1 10.0.0.1": nil, "AMTRELAY 1 0 0 .": nil, `CAA 0 issue ""`: nil,
	"HIP 2 abcd AAAA": nil, "CSYNC 1 0": nil, "HTTPS 0 .": nil, "NSEC3 1 0 0 - 2t7b4g4vsa5smi47k61mv5bv1a22bojr": nil,
	"SVCB 1 . port=80":           fromLength(3),
	"SSHFP 1 1 abcd":             fromLength(3),
	"TLSA 1 1 1 abcd":            fromLength(4),
	"DS 1 1 1 abcd":              fromLength(5),
	"DNSKEY 256 3 8 AAAA":        fromLength(5),
	`URI 1 1 "ab"`:               fromLength(5),
	"CERT 1 1 1 AAAA":            fromLength(6),
	"ZONEMD 1 1 9 abcd":          fromLength(7),
	"IPSECKEY 1 3 2 a. AAAA":     fromLength(6),
	"RRSIG A 8 1 0 1 1 1 . AAAA": fromLength(20),
	"APL 1:10.0.0.0/8":           fromLength(0),
	`TYPE65280 \# 2 abcd`:        fromLength(0),
}

func fromLength(least int) func(int) bool { return func(n int) bool { return n >= least } }

func sampleData(tb testing.TB, text string) (rrtype uint16, data []byte) {
	rr, err := dns.NewRR(". 0 IN " + text)
	if err != nil {
		tb.Fatal(err)
	}
	packed := make([]byte, 512)
	end, err := dns.PackRR(rr, packed, 0, nil, false)
	if err != nil {
		tb.Fatal(err)
	}
	return rr.Header().Rrtype, packed[end-int(rr.Header().Rdlength) : end]
}

// packetWith returns a reply with one record, in section 0, 1 or 2.
func packetWith(section int, rrtype uint16, data []byte) []byte {
	b := make([]byte, headerLen)
	b[7+2*section] = 1
	b = binary.BigEndian.AppendUint16(append(b, 0), rrtype)
	b = binary.BigEndian.AppendUint16(append(b, 0, 1, 0, 0, 0, 0), uint16(len(data)))
	return append(b, data...)
}

func passesCheck(packet []byte) bool {
	m := new(dns.Msg)
	return m.Unpack(packet) == nil && CheckRecords(m) == nil
}

func TestARecordThatIsCutShortIsMalformed(t *testing.T) {
	for text, soundAt := range checkSamples {
		rrtype, data := sampleData(t, text)
		for section := range 3 {
			if !passesCheck(packetWith(section, rrtype, data)) {
				t.Errorf("%s is refused", text)
			}
			for n := range data {
				if passesCheck(packetWith(section, rrtype, data[:n])) && (soundAt == nil || !soundAt(n)) {
					t.Errorf("%s passes with %d of %d bytes", text, n, len(data))
				}
			}
		}
	}
}

func TestOnlySomeTypesMayBeEmpty(t *testing.T) {
	for rrtype := range dns.TypeToRR {
		want := rrtype == dns.TypeNULL || rrtype == dns.TypeAPL
		if got := passesCheck(packetWith(0, rrtype, nil)); got != want {
			t.Errorf("an empty %s passes: %t", dns.Type(rrtype), got)
		}
	}
	if !passesCheck(packetWith(0, 65280, nil)) || !passesCheck(packetWith(2, dns.TypeOPT, nil)) {
		t.Error("an empty OPT or unknown type is refused")
	}
}

func TestCheckingCommonRecordsAllocatesNothing(t *testing.T) {
	m := new(dns.Msg).SetQuestion("web.service.consul.", dns.TypeANY).SetEdns0(1232, false)
	m.Compress = true
	for _, text := range []string{"A 10.0.0.1", "AAAA ::1", "SRV 1 1 1 a.", `TXT "a"`, `SOA ns.consul. hostmaster.consul. 1 2 3 4 0`} {
		rr, _ := dns.NewRR("consul. 0 " + text)
		m.Answer = append(m.Answer, rr)
	}
	if packet, err := m.Pack(); err != nil || m.Unpack(packet) != nil {
		t.Fatal("the reply does not survive packing")
	}
	allocs := testing.AllocsPerRun(10, func() {
		if err := CheckRecords(m); err != nil {
			t.Fatal(err)
		}
	})
	if allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}

// FuzzCheckRecords checks that a record that passes is well formed once packed
// again: it has every name, passes again, and a second parser can read it.
func FuzzCheckRecords(f *testing.F) {
	for text := range checkSamples {
		rrtype, data := sampleData(f, text)
		f.Add(rrtype, data)
		f.Add(rrtype, data[:len(data)/2])
	}
	f.Fuzz(func(t *testing.T, rrtype uint16, data []byte) {
		m := new(dns.Msg)
		if m.Unpack(packetWith(0, rrtype, data)) != nil || CheckRecords(m) != nil {
			return
		}
		rr := reflect.ValueOf(m.Answer[0]).Elem()
		for _, field := range reflect.VisibleFields(rr.Type()) {
			if strings.HasSuffix(field.Tag.Get("dns"), "domain-name") && rr.FieldByIndex(field.Index).Equal(reflect.ValueOf("")) {
				t.Fatalf("%v passes with no %s", m.Answer[0], field.Name)
			}
		}
		packet, err := m.Pack()
		if err != nil || !passesCheck(packet) {
			t.Fatalf("%v is malformed once packed (%v)", m.Answer[0], err)
		}
		// The second parser refuses a label that holds a dot, which DNS allows.
		if err := new(dnsmessage.Message).Unpack(packet); err != nil && !slices.Contains(packet, '.') {
			t.Fatalf("%v: %v", m.Answer[0], err)
		}
	})
}
