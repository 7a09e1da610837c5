package resolver

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/dnsname"
)

var errNoMembers = errors.New("no zone matches the group's members")

// group is the source that asks other routes. A change of its members makes
// another group, and so another route.
type group struct {
	r          *Resolver
	merge      bool
	members    []*route
	unheard    bool           // there may be members that are not known yet
	tardyUntil []atomic.Int64 // by member, on the resolver's clock
	load       share
}

// addGroups adds the groups to a table that holds all the other routes.
func (r *Resolver) addGroups(t, old *table) {
	if len(r.cfg.Groups) == 0 {
		return
	}
	distance := map[string]int{}
	for _, heard := range r.remote.Learned {
		distance[heard.Name] = heard.Distance
	}
	rank := func(rt *route) int {
		if _, local := rt.source.(*cluster); local {
			return -1
		}
		return distance[rt.zone]
	}
	zones := slices.DeleteFunc(slices.Collect(maps.Values(t.routes)), func(rt *route) bool { return rt.reverse })
	slices.SortFunc(zones, func(a, b *route) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.zone, b.zone)) })

	for _, settings := range r.cfg.Groups {
		g := &group{r: r, merge: settings.Merge, load: share{maxWorkers: peerFetches}}
		for _, pattern := range settings.Members {
			g.match(pattern, zones, t.unheard)
		}
		g.tardyUntil = make([]atomic.Int64, len(g.members))
		if was, ok := old.sourceOf(settings.Zone).(*group); ok && was.merge == g.merge && was.unheard == g.unheard && slices.Equal(was.members, g.members) {
			g = was
		}
		r.install(t, old, &route{zone: settings.Zone, source: g})
	}
}

// match adds the zones that a pattern names.
func (g *group) match(pattern string, zones []*route, unheard bool) {
	parent, wildcard := strings.CutPrefix(pattern, "*.")
	found := false
	for _, rt := range zones {
		if rt.zone == pattern || wildcard && rt.zone != "." && dnsname.Parent(rt.zone) == parent {
			if found = true; !slices.Contains(g.members, rt) {
				g.members = append(g.members, rt)
			}
		}
	}
	g.unheard = g.unheard || unheard && (wildcard || !found)
}

func (g *group) share() *share { return &g.load }
func (g *group) down() bool    { return false } // each member is judged when it is asked

func (g *group) describe() (kind, name string) {
	name = "failover:"
	if g.merge {
		name = "merge:"
	}
	for _, member := range g.members {
		name += " " + member.zone
	}
	return "group", name
}

func (g *group) fetch(req request) (result, error) {
	prefix, _ := dnsname.Cut(req.name, req.route.zone)
	if res, ok := answerForConsul(req, prefix); ok {
		return res, nil
	}
	form := dnsname.ParseForm(prefix)
	p := poll{group: g, req: req, unheard: g.unheard && form.Kind != "virtual"}
	if len(g.members) == 0 && !p.unheard {
		return result{}, errNoMembers
	}
	for i, member := range g.members {
		asked, ok := memberPrefix(member, prefix, form)
		if !ok {
			continue
		}
		name := dnsname.Join(asked, member.zone)
		if tooLong(name) {
			return result{}, errTooLong
		}
		if p.votes = append(p.votes, vote{member: i, name: name}); form.Kind == "virtual" {
			break
		}
	}
	res, err := p.run()
	if err == nil && res.Rcode == dns.RcodeNameError && slices.ContainsFunc(g.members, isConsul) && hasDescendants(form, req.qtype) {
		res.Rcode = dns.RcodeSuccess
	}
	return res, err
}

// grammar returns what is known of the names in a member's zone.
func grammar(member *route) (consul, shortNames bool) {
	switch source := member.source.(type) {
	case *cluster:
		return source.Consul, source.ShortNames
	case *learned:
		return source.Consul, source.ShortNames
	}
	return false, false
}

func isConsul(member *route) bool {
	consul, _ := grammar(member)
	return consul
}

// memberPrefix returns what to ask a member, if anything.
func memberPrefix(member *route, prefix string, form dnsname.Form) (string, bool) {
	consul, shortNames := grammar(member)
	_, local := member.source.(*cluster)
	place := form.Place
	switch {
	case form.Kind == "virtual" && !local: // the address means nothing in another cluster
		return "", false
	case !consul:
		return prefix, true
	case dns.CountLabel(prefix) == 1:
		// Asked as it is, the member would say NODATA for a service that it
		// lacks, and that would end a failover.
		return prefix + "service.", shortNames
	case form.Kind == "" && !form.RFC2782():
		return "", false
	case form.Kind == "":
		place = form.Subject[2:]
	}
	// A bare label here is the name of a cluster that we do not know. Consul
	// would take it for a datacenter.
	return prefix, len(place) == 0 || len(place)%2 == 0 && dnsname.Qualifier(place[len(place)-1])
}
