package sample

import (
	"encoding/hex"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	domain = "consul."
	// maxChase bounds a chain of host names inside the domain, which may loop.
	maxChase = 3
)

// lookup fills in the reply to one question.
type lookup struct {
	datacenter string
	catalog    []Instance
	question   dns.Question
	reply      *dns.Msg
	depth      int
}

func (l *lookup) answer() {
	name := strings.ToLower(l.question.Name)
	if !dns.IsSubDomain(domain, name) {
		l.reverse(name)
		return
	}
	l.reply.Authoritative = true
	self := server()
	ns := &dns.NS{Hdr: header(domain, dns.TypeNS), Ns: l.nodeName(self)}
	switch l.question.Qtype {
	// Consul gives the apex records for any name, even one that does not exist.
	case dns.TypeSOA:
		l.reply.Answer, l.reply.Ns = []dns.RR{soa()}, []dns.RR{ns}
		l.reply.Extra = []dns.RR{addressRecord(ns.Ns, self.NodeAddress)}
	case dns.TypeNS:
		l.reply.Answer = []dns.RR{ns}
		l.reply.Extra = []dns.RR{addressRecord(ns.Ns, self.NodeAddress)}
	case dns.TypeAXFR:
		l.reply.Rcode = dns.RcodeNotImplemented
	default:
		labels := dns.SplitDomainName(name)
		l.dispatch(labels[:len(labels)-1])
	}
}

// dispatch reads labels as <subject>.<kind>[.<datacenter>].
func (l *lookup) dispatch(labels []string) {
	at := len(labels) - 1
	for at >= 0 && !slices.Contains([]string{"service", "connect", "node", "query", "addr"}, labels[at]) {
		at--
	}
	if at < 0 && l.question.Qtype == dns.TypeSRV && len(labels) > 0 && strings.HasPrefix(labels[len(labels)-1], "_") {
		at, labels = len(labels), append(labels, "service")
	}
	if at < 1 || len(labels) > at+2 {
		l.negative(dns.RcodeNameError)
		return
	}
	subject, kind, datacenter := labels[:at], labels[at], labels[at+1:]
	switch {
	case kind == "addr":
		l.addr(subject)
	case len(datacenter) == 1 && datacenter[0] != l.datacenter:
		l.reply.Rcode = dns.RcodeServerFailure
	case kind == "service":
		l.service(subject)
	case kind == "node":
		l.node(strings.Join(subject, "."))
	default:
		l.negative(dns.RcodeNameError)
	}
}

func (l *lookup) service(subject []string) {
	last := len(subject) - 1
	service, tag := subject[last], strings.Join(subject[:last], ".")
	if last == 1 && subject[0][0] == '_' && subject[1][0] == '_' { // RFC 2782
		if service, tag = subject[0][1:], subject[1][1:]; tag == "tcp" {
			tag = ""
		}
	}
	var found []Instance
	for _, in := range l.catalog {
		if in.matches(service, tag) {
			found = append(found, in)
		}
	}
	rand.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] })
	switch {
	case len(found) == 0:
		l.negative(dns.RcodeNameError)
	case l.question.Qtype == dns.TypeSRV:
		for _, in := range found {
			l.srv(in)
		}
	default:
		if l.addresses(found); len(l.reply.Answer) == 0 {
			l.negative(dns.RcodeSuccess)
		}
	}
}

// addresses gives each IP address once, or else one host name as a CNAME.
func (l *lookup) addresses(found []Instance) {
	var alias *dns.CNAME
	seen := map[string]bool{}
	for _, in := range found {
		rr := addressRecord(l.question.Name, in.address())
		if cname, ok := rr.(*dns.CNAME); ok {
			alias = cname
		} else if !seen[in.address()] && (l.wants(rr) || l.question.Qtype == dns.TypeTXT) {
			seen[in.address()] = true
			l.reply.Answer = append(l.reply.Answer, rr)
		}
	}
	if len(l.reply.Answer) == 0 && alias != nil {
		l.reply.Answer = append([]dns.RR{alias}, l.chase(alias.Target)...)
	}
}

func (l *lookup) srv(in Instance) {
	target := l.nodeName(in)
	var extra []dns.RR
	if ip, err := netip.ParseAddr(in.address()); err != nil {
		target = dns.Fqdn(in.address())
		extra = l.chase(target)
	} else {
		if in.address() != in.NodeAddress {
			target = hex.EncodeToString(ip.AsSlice()) + ".addr." + l.datacenter + "." + domain
		}
		extra = []dns.RR{addressRecord(target, in.address())}
	}
	l.reply.Answer = append(l.reply.Answer, &dns.SRV{
		Hdr: header(l.question.Name, dns.TypeSRV), Priority: 1, Weight: 1, Port: uint16(in.Port), Target: target,
	})
	l.reply.Extra = append(append(l.reply.Extra, extra...), nodeMeta(l.nodeName(in)))
}

// chase returns the addresses of a host name, if it lies inside the domain.
func (l *lookup) chase(host string) []dns.RR {
	if l.depth == maxChase {
		return nil
	}
	next := *l
	next.question, next.reply = dns.Question{Name: host, Qtype: dns.TypeA}, new(dns.Msg)
	next.depth++
	next.answer()
	return next.reply.Answer
}

// node leaves the SOA out of its empty answers, as Consul does.
func (l *lookup) node(name string) {
	qtype := l.question.Qtype
	if !slices.Contains([]uint16{dns.TypeA, dns.TypeAAAA, dns.TypeTXT, dns.TypeANY}, qtype) {
		return
	}
	at := slices.IndexFunc(l.catalog, func(in Instance) bool { return strings.EqualFold(in.Node, name) })
	if at < 0 {
		l.negative(dns.RcodeNameError)
		return
	}
	if rr := addressRecord(l.question.Name, l.catalog[at].NodeAddress); l.wants(rr) || rr.Header().Rrtype == dns.TypeCNAME {
		l.reply.Answer = append(l.reply.Answer, rr)
	}
	if meta := nodeMeta(l.question.Name); l.wants(meta) {
		l.reply.Answer = append(l.reply.Answer, meta)
	} else {
		l.reply.Extra = append(l.reply.Extra, meta)
	}
}

// addr decodes the address in the name, whatever type was asked for.
func (l *lookup) addr(subject []string) {
	raw, err := hex.DecodeString(subject[0])
	ip, ok := netip.AddrFromSlice(raw)
	if len(subject) != 1 || err != nil {
		l.negative(dns.RcodeNameError)
	} else if ok {
		l.reply.Answer = []dns.RR{addressRecord(l.question.Name, ip.String())}
	}
}

// reverse prefers a node to a service. With no recursors, a miss is SERVFAIL,
// like every other name outside the domain.
func (l *lookup) reverse(name string) {
	var target string
	for _, in := range l.catalog {
		if arpa, _ := dns.ReverseAddr(in.NodeAddress); arpa == name {
			target = l.nodeName(in)
			break
		}
		if arpa, _ := dns.ReverseAddr(in.Address); arpa == name {
			target = in.Service + ".service." + l.datacenter + "." + domain
		}
	}
	if target == "" {
		l.reply.Rcode = dns.RcodeServerFailure
		// Only under arpa. does Consul try its empty list of recursors.
		l.reply.RecursionAvailable = dns.IsSubDomain("arpa.", name)
		return
	}
	l.reply.Authoritative = true
	l.reply.Answer = []dns.RR{&dns.PTR{Hdr: header(l.question.Name, dns.TypePTR), Ptr: target}}
}

func (l *lookup) negative(rcode int) {
	l.reply.Rcode, l.reply.Ns = rcode, []dns.RR{soa()}
}

func (l *lookup) wants(rr dns.RR) bool {
	return l.question.Qtype == rr.Header().Rrtype || l.question.Qtype == dns.TypeANY
}

func (l *lookup) nodeName(in Instance) string {
	return in.Node + ".node." + l.datacenter + "." + domain
}

// header has Consul's default TTL of 0.
func header(name string, rrtype uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: rrtype, Class: dns.ClassINET}
}

// addressRecord returns an A or AAAA record, or a CNAME for a host name.
func addressRecord(name, address string) dns.RR {
	switch ip, err := netip.ParseAddr(address); {
	case err != nil:
		return &dns.CNAME{Hdr: header(name, dns.TypeCNAME), Target: dns.Fqdn(address)}
	case ip.Is4():
		return &dns.A{Hdr: header(name, dns.TypeA), A: ip.AsSlice()}
	default:
		return &dns.AAAA{Hdr: header(name, dns.TypeAAAA), AAAA: ip.AsSlice()}
	}
}

// nodeMeta is the metadata that every agent registers for its node.
func nodeMeta(name string) dns.RR {
	return &dns.TXT{Hdr: header(name, dns.TypeTXT), Txt: []string{"consul-network-segment="}}
}

func soa() dns.RR {
	return &dns.SOA{
		Hdr: header(domain, dns.TypeSOA), Ns: "ns." + domain, Mbox: "hostmaster." + domain,
		Serial: uint32(time.Now().Unix()), Refresh: 3600, Retry: 600, Expire: 86400,
	}
}
