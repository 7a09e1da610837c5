package consuldns

import (
	"strings"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
)

// ServiceName is a name in one of the forms for a service's instances.
type ServiceName struct {
	Service    string
	Tag        string
	Datacenter string
	Port       string // from <name>.port
	// OnlySRV is true of _web._tcp with no "service" label, which has no other type.
	OnlySRV bool
}

// ParseService recognises the forms of a service's name in a Consul zone.
func ParseService(prefix string, traits source.Traits) (n ServiceName, ok bool) {
	form := dnsname.ParseForm(prefix)
	subject, place := form.Subject, form.Place
	last := len(subject) - 1
	switch {
	case !traits.Consul, last < 0:
	case form.RFC2782() && (form.Kind == "" || form.Kind == "service" && last == 1):
		n.Service = subject[0][1:]
		if subject[1] != "_tcp" {
			n.Tag = subject[1][1:]
		}
		if form.Kind == "" {
			place = subject[2:]
			n.OnlySRV = !traits.ServiceDomain
		}
	case form.Kind == "service", form.Kind == "" && (traits.ServiceDomain || traits.ShortNames && last == 0):
		n.Service = subject[last]
		n.Tag = strings.Join(subject[:last], ".")
	}
	// Names are built from these parts again. A service that begins with an
	// underscore could make Consul read such a name another way. A slash could do
	// the same to the path of an API request.
	plain := n.Service != "" && n.Service[0] != '_' && !strings.Contains(n.Service, "/") && !strings.Contains(prefix, `\`)
	ok = plain && n.parsePlace(place)
	return n, ok
}

// parsePlace accepts a datacenter and a named port, and nothing else.
func (n *ServiceName) parsePlace(place []string) bool {
	if len(place) == 1 {
		n.Datacenter = place[0]
		return true
	}
	for ; len(place) >= 2; place = place[2:] {
		switch {
		case place[1] == "dc" && n.Datacenter == "":
			n.Datacenter = place[0]
		case place[1] == "port" && n.Port == "":
			n.Port = place[0]
		default:
			return false
		}
	}
	return len(place) == 0
}

// Prefix writes the name in its standard form. With omitKind, the label "service"
// is left to the cluster's domain.
func (n ServiceName) Prefix(omitKind bool) string {
	prefix := n.Service + "."
	if n.Tag != "" {
		prefix = n.Tag + "." + prefix
	}
	if !omitKind {
		prefix += "service."
	}
	switch {
	case n.Port != "" && n.Datacenter != "":
		return prefix + n.Port + ".port." + n.Datacenter + ".dc."
	case n.Port != "":
		return prefix + n.Port + ".port."
	case n.Datacenter != "":
		return prefix + n.Datacenter + "."
	}
	return prefix
}
