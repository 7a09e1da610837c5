// Package group answers one name from several zones: from the first that has
// it, from all of them, or from one that is drawn by weight. It asks its members through the lookup, and so
// through the cache. It may import route, fetch, source, consuldns and wire.
package group

import (
	"errors"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/consuldns"
	"github.com/zoneferry/zoneferry/resolver/internal/route"
	"github.com/zoneferry/zoneferry/resolver/internal/source"
	"github.com/zoneferry/zoneferry/resolver/internal/wire"
)

var errNoMembers = errors.New("no zone matches the group's members")

// Resolve answers a query in a group's zone.
func Resolve(q *route.Query) (source.Result, error) {
	if res, ok := consuldns.AnswerLocally(&q.Question); ok {
		return res, nil
	}
	p, err := newPoll(q)
	if err != nil {
		return source.Result{}, err
	}
	answers, err := p.run()
	if err != nil {
		return source.Result{}, err
	}
	res, err := p.combine(answers)
	if err != nil {
		return source.Result{}, err
	}
	if res.Rcode == dns.RcodeNameError && len(res.Chain) == 0 && existsThoughDenied(q) {
		res.Rcode = dns.RcodeSuccess
	}
	err = q.Route.CheckDenial(&res, q.Name)
	if res.Rcode == dns.RcodeNameError && len(p.answers) == 0 && !q.View.Outsider {
		res.Note = noteUnknownCluster(q)
	}
	return res, err
}

// newPoll chooses the policy for a query, and what to ask each of its members.
func newPoll(q *route.Query) (*poll, error) {
	form := dnsname.ParseForm(q.Prefix())
	policy, rule := q.Route.Group.PolicyFor(serviceOf(form))
	if rule >= 0 {
		q.Trace.Add(report.StepMember, "the group's rules[%d] applies: %s", rule, policy)
	}
	p := &poll{query: q, policy: policy, incomplete: policy.Incomplete && form.Kind != "virtual" && !q.View.Outsider}
	if hasInstances(form) {
		p.minInstances = policy.MinInstances
	}
	if len(policy.Members) == 0 && !p.incomplete {
		return nil, errNoMembers
	}
	p.answers = make([]memberAnswer, 0, len(policy.Members))
	for _, member := range policy.Members {
		prefix, ok := memberPrefix(member.Route, q.Prefix(), form)
		if !ok || q.View.Outsider && !member.Local {
			continue
		}
		name := dnsname.Join(prefix, member.Zone)
		if dnsname.TooLong(name) {
			return nil, source.ErrTooLong
		}
		p.answers = append(p.answers, memberAnswer{member: member, name: name, noDataIsRepair: isRepair(member.Route, prefix, name, q.Type)})
		if form.Kind == "virtual" {
			break
		}
	}
	return p, nil
}

// MemberQueries returns what the group would ask each of its members for q.
func MemberQueries(q *route.Query) []route.Query {
	p, err := newPoll(q)
	if err != nil {
		return nil
	}
	queries := make([]route.Query, len(p.answers))
	for i, a := range p.answers {
		queries[i] = q.Next(a.member.Route, a.name, q.Type)
	}
	return queries
}

// serviceOf returns what a group's rules are matched against: the service in one
// of Consul's forms, or else the whole name to the left of the zone.
func serviceOf(form dnsname.Form) string {
	last := len(form.Subject) - 1
	switch form.Kind {
	case "service", "connect", "virtual", "ingress":
		if last == 1 && form.RFC2782() {
			return form.Subject[0][1:]
		} else if last >= 0 {
			return form.Subject[last]
		}
	case "":
		if form.RFC2782() && consuldns.NamesNoDatacenter(form.Subject[2:]) {
			return form.Subject[0][1:]
		}
	}
	labels := form.Subject
	if form.Kind != "" {
		labels = slices.Concat(labels, []string{form.Kind}, form.Place)
	}
	return strings.Join(labels, ".")
}

// noteUnknownCluster explains an NXDOMAIN for web.service.wset.<group>, where
// wset may be a misspelt cluster. It returns nil for a name of any other form.
func noteUnknownCluster(q *route.Query) *wire.Note {
	labels := dns.SplitDomainName(q.Prefix())
	if len(labels) < 2 {
		return nil
	}
	last := labels[len(labels)-1]
	if dnsname.ParseForm(last+".").Kind != "" || dnsname.Qualifier(last) {
		return nil
	}
	return source.NewNote(dns.ExtendedErrorCodeOther, "no cluster "+last+" is known; the group's members are"+q.Route.Group.MemberZones())
}

// existsThoughDenied reports whether a name that no member has is the parent of
// names that the group answers. A group passes no bare datacenter to its members,
// so in its zone no name exists under one.
func existsThoughDenied(q *route.Query) bool {
	hasConsul := slices.ContainsFunc(q.Route.Group.Members, func(member *route.Route) bool { return member.Consul })
	exists, datacenter := consuldns.ExistsThoughDenied(q.Prefix(), q.Type)
	return hasConsul && exists && datacenter == ""
}

// isRepair reports whether a NODATA for a member's name would be a gateway's
// repair of an NXDOMAIN, and so no sign that the member has the name.
func isRepair(member *route.Route, prefix, name string, qtype uint16) bool {
	exists, _ := consuldns.ExistsThoughDenied(prefix, qtype)
	return member.Consul && exists || member.Table.HasZoneBelow(name)
}

// memberPrefix returns what to ask a member, and whether to ask it at all.
func memberPrefix(member *route.Route, prefix string, form dnsname.Form) (string, bool) {
	switch {
	case form.Kind == "virtual" && !member.Local:
		// A virtual address means nothing in another cluster.
		return "", false
	case !member.Consul:
		return prefix, true
	case dns.CountLabel(prefix) == 1:
		// In full, the name cannot be mistaken for a datacenter's.
		return prefix + "service.", member.ShortNames
	case form.Kind == "" && !form.RFC2782():
		return "", false
	}
	place := form.Place
	if form.Kind == "" {
		place = form.Subject[2:]
	}
	// A bare label here is the name of a cluster that we do not know. Consul
	// would take it for a datacenter.
	return prefix, consuldns.NamesNoDatacenter(place)
}
