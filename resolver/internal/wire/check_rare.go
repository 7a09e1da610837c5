package wire

import (
	"net"

	"github.com/miekg/dns"
)

// rareTypeWellFormed checks the types that are too rare for their cost to
// matter. A record must be complete as it came, and also once packed again.
func rareTypeWellFormed(rr dns.RR) bool {
	if !complete(rr) {
		return false
	}
	packed := make([]byte, dns.Len(rr)+1)                       // the library wants a spare byte after an empty last field
	end, err := dns.PackRR(dns.Copy(rr), packed, 0, nil, false) // a copy, since PackRR sets RDLENGTH
	if err != nil {
		return false
	}
	again, _, err := dns.UnpackRR(packed[:end], 0)
	return err == nil && complete(again)
}

// complete reports whether rr has every field that its type needs.
func complete(rr dns.RR) bool {
	if name, ok := lastName(rr); ok {
		return name != ""
	}
	length := int(rr.Header().Rdlength)
	switch rr := rr.(type) {
	case *dns.RFC3597, *dns.NULL, *dns.APL:
		return true // their data may be empty
	case *dns.OPT, *dns.ANY, *dns.NXNAME, *dns.TSIG, *dns.TKEY:
		return false // these are not data, and we send no query that asks for them
	case *dns.RRSIG:
		return rr.Signature != ""
	case *dns.SIG:
		return rr.Signature != ""
	case *dns.CAA:
		return rr.Tag != ""
	case *dns.HINFO:
		return length == packedLength(rr)
	case *dns.GPOS:
		return length == packedLength(rr)
	case *dns.NSEC3:
		return rr.NextDomain != ""
	case *dns.NSEC3PARAM:
		return length == 5+int(rr.SaltLength)
	case *dns.HIP:
		return rr.Hit != "" && rr.PublicKey != ""
	case *dns.IPSECKEY:
		return length >= 3 && hasGateway(rr.GatewayType, rr.GatewayAddr, rr.GatewayHost)
	case *dns.AMTRELAY:
		const discoveryBit = 0x80
		return length >= 2 && hasGateway(rr.GatewayType&^discoveryBit, rr.GatewayAddr, rr.GatewayHost)
	}
	return length >= minLength(rr.Header().Rrtype)
}

// packedLength returns the length of rr's data when packed, or -1.
func packedLength(rr dns.RR) int {
	rr = dns.Copy(rr)
	if _, err := dns.PackRR(rr, make([]byte, dns.Len(rr)+1), 0, nil, false); err != nil {
		return -1
	}
	return int(rr.Header().Rdlength)
}

func hasGateway(kind uint8, addr net.IP, host string) bool {
	switch kind {
	case dns.IPSECGatewayIPv4, dns.IPSECGatewayIPv6:
		return addr != nil
	case dns.IPSECGatewayHost:
		return host != ""
	}
	return true
}

// lastName returns rr's last required field, if that is a name.
func lastName(rr dns.RR) (name string, ok bool) {
	switch rr := rr.(type) {
	case *dns.MX:
		return rr.Mx, true
	case *dns.SVCB:
		return rr.Target, true
	case *dns.HTTPS:
		return rr.Target, true
	case *dns.NAPTR:
		return rr.Replacement, true
	case *dns.AFSDB:
		return rr.Hostname, true
	case *dns.KX:
		return rr.Exchanger, true
	case *dns.LP:
		return rr.Fqdn, true
	case *dns.MINFO:
		return rr.Email, true
	case *dns.PX:
		return rr.Mapx400, true
	case *dns.RP:
		return rr.Txt, true
	case *dns.RT:
		return rr.Host, true
	case *dns.TALINK:
		return rr.NextName, true
	}
	return "", false
}

// minLength returns the length of a type's fixed fields, plus one if a key, a
// digest or the like must follow them.
func minLength(rrtype uint16) int {
	switch rrtype {
	case dns.TypeSSHFP:
		return 2 + 1
	case dns.TypeTLSA, dns.TypeSMIMEA:
		return 3 + 1
	case dns.TypeKEY: // it may say that there is no key (RFC 2535 3.1.2)
		return 4
	case dns.TypeDNSKEY, dns.TypeCDNSKEY, dns.TypeRKEY, dns.TypeDS, dns.TypeCDS, dns.TypeDLV, dns.TypeTA, dns.TypeURI:
		return 4 + 1
	case dns.TypeCERT:
		return 5 + 1
	case dns.TypeCSYNC, dns.TypeL32:
		return 6
	case dns.TypeZONEMD:
		return 6 + 1
	case dns.TypeNID, dns.TypeL64:
		return 10
	case dns.TypeLOC:
		return 16
	}
	return 1 // the type needs one field, and the library has checked it
}
