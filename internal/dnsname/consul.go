package dnsname

import (
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// Form is a name in Consul's grammar, less the domain: a subject, a label that
// says what kind of thing it is, and a place.
//
//	v2.web .service .dc1
type Form struct {
	Subject []string
	Kind    string // empty when there is no kind label; all labels are then in Subject
	Place   []string
}

// ParseForm splits a lower-case prefix from [Cut]. As in Consul, the rightmost
// kind label counts.
func ParseForm(prefix string) Form {
	labels := dns.SplitDomainName(prefix)
	for i, label := range slices.Backward(labels) {
		switch label {
		case "service", "connect", "virtual", "ingress", "node", "query", "addr":
			return Form{Subject: labels[:i], Kind: label, Place: labels[i+1:]}
		}
	}
	return Form{Subject: labels}
}

// RFC2782 reports whether the subject begins _service._tag.
func (f Form) RFC2782() bool {
	return len(f.Subject) >= 2 && strings.HasPrefix(f.Subject[0], "_") && strings.HasPrefix(f.Subject[1], "_")
}

// Qualifier reports whether label says what the label before it is, as in
// east.peer. Without one, a place is a datacenter.
func Qualifier(label string) bool {
	switch label {
	case "dc", "peer", "ns", "ap", "sg", "port":
		return true
	}
	return false
}
