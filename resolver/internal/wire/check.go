package wire

import (
	"fmt"
	"net"

	"github.com/miekg/dns"
)

// CheckRecords returns an error if any record of m is malformed. m must be as
// [dns.Msg.Unpack] left it, because the check reads each record's RDLENGTH.
//
// miekg/dns accepts a record whose data is empty or ends between two fields,
// and leaves the other fields at zero. Packed again, such a record is one that
// clients cannot parse, or one that says what the server never said.
func CheckRecords(m *dns.Msg) error {
	for _, section := range [...][]dns.RR{m.Answer, m.Ns} {
		for _, rr := range section {
			if !wellFormed(rr) {
				return malformedRecord(rr)
			}
		}
	}
	seenOPT := false
	for _, rr := range m.Extra {
		// A message may have one OPT, owned by the root (RFC 6891 6.1.1).
		if opt, ok := rr.(*dns.OPT); ok && !seenOPT && opt.Hdr.Name == "." {
			seenOPT = true
		} else if !wellFormed(rr) {
			return malformedRecord(rr)
		}
	}
	return nil
}

func malformedRecord(rr dns.RR) error {
	h := rr.Header()
	return fmt.Errorf("the %s record of %s is malformed", dns.Type(h.Rrtype), h.Name)
}

// wellFormed checks the common types without allocating. Fields are read in
// order, so a record that has its last field has them all.
func wellFormed(rr dns.RR) bool {
	switch rr := rr.(type) {
	case *dns.A:
		return len(rr.A) > 0
	case *dns.AAAA:
		return len(rr.AAAA) == net.IPv6len
	case *dns.SRV:
		return rr.Target != ""
	case *dns.TXT:
		return len(rr.Txt) > 0
	case *dns.CNAME:
		return rr.Target != ""
	case *dns.NS:
		return rr.Ns != ""
	case *dns.PTR:
		return rr.Ptr != ""
	case *dns.SOA:
		return rr.Mbox != "" && (rr.Minttl != 0 || soaLengthFits(rr))
	}
	return rareTypeWellFormed(rr)
}

// soaLengthFits reports whether RDLENGTH is that of the two names, compressed
// in some way, and all five numbers. Nothing else tells a MINIMUM of zero from
// a missing one. A cut SOA that fits by chance is packed again with zeros.
func soaLengthFits(soa *dns.SOA) bool {
	const numbersLen = 5 * 4
	var nsRoom, mboxRoom [MaxName + 1]byte
	nsLen, nsErr := dns.PackDomainName(soa.Ns, nsRoom[:], 0, nil, false)
	mboxLen, mboxErr := dns.PackDomainName(soa.Mbox, mboxRoom[:], 0, nil, false)
	if nsErr != nil || mboxErr != nil {
		return false
	}
	namesLen := int(soa.Hdr.Rdlength) - numbersLen
	for n := 1; n < namesLen && n <= nsLen+1; n++ {
		if canTake(nsRoom[:nsLen], n) && canTake(mboxRoom[:mboxLen], namesLen-n) {
			return true
		}
	}
	return false
}

// canTake reports whether an uncompressed name can be written in n bytes:
// whole, or as some of its labels and a pointer.
func canTake(name []byte, n int) bool {
	const pointerLen = 2
	for label := 0; label < len(name); label += 1 + int(name[label]) {
		if label+pointerLen == n {
			return true
		}
	}
	return len(name) == n
}
