package route

import (
	"slices"
	"strings"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/report"
)

// GroupSpec is a group as it is configured.
type GroupSpec struct {
	Zone    string
	Merge   bool
	Members []string // zones, or "*." and a zone for those one label below it
}

// Group is a group with its members found in one table.
type Group struct {
	Merge   bool
	Members []*Route
	// Incomplete means that there may be members that are not known yet.
	Incomplete bool
	// HasLocalMember means that the group is served on export_listen.
	HasLocalMember bool
}

// addGroups adds the groups to a table that holds all the other routes, so that
// no group can be a member of another.
func (b *Builder) addGroups(t *Table, specs []GroupSpec) {
	if len(specs) == 0 {
		return
	}
	// A zone that was lost is a member that cannot be asked. Any other expected
	// zone may never exist, and must not keep the group from denying a name.
	candidates := slices.DeleteFunc(t.Zones(), func(rt *Route) bool {
		return rt.Expected != nil && rt.Expected.Cause != report.ZoneLost
	})
	slices.SortStableFunc(candidates, func(a, b *Route) int { return a.rank() - b.rank() })
	for _, spec := range specs {
		group := &Group{Merge: spec.Merge}
		for _, pattern := range spec.Members {
			found := group.addMatches(pattern, candidates)
			mayMatchMore := !found || strings.HasPrefix(pattern, "*.")
			group.Incomplete = group.Incomplete || t.unheard && mayMatchMore
		}
		group.HasLocalMember = slices.ContainsFunc(group.Members, func(rt *Route) bool { return rt.Local })
		b.add(t, &Route{Spec: Spec{Zone: spec.Zone}, Group: group})
	}
}

// rank puts local zones first, and then learned ones by their distance.
func (r *Route) rank() int {
	if r.Local {
		return -1
	}
	return r.Distance
}

// addMatches adds the zones that a pattern names, and reports whether it names any.
func (g *Group) addMatches(pattern string, candidates []*Route) (found bool) {
	parent, isWildcard := strings.CutPrefix(pattern, "*.")
	for _, rt := range candidates {
		isChild := isWildcard && rt.Zone != "." && dnsname.Parent(rt.Zone) == parent
		if rt.Zone != pattern && !isChild {
			continue
		}
		found = true
		if !slices.Contains(g.Members, rt) {
			g.Members = append(g.Members, rt)
		}
	}
	return found
}

// equal reports whether two groups give the same answers. Either may be nil.
func (g *Group) equal(other *Group) bool {
	if g == nil || other == nil {
		return g == other
	}
	sameMembers := slices.EqualFunc(g.Members, other.Members, func(a, b *Route) bool { return a.ID == b.ID && a.NotBefore == b.NotBefore })
	return sameMembers && g.Merge == other.Merge && g.Incomplete == other.Incomplete
}

// MemberZones lists the members' zones, each after a space.
func (g *Group) MemberZones() string {
	var text strings.Builder
	for _, member := range g.Members {
		text.WriteString(" " + member.Zone)
	}
	return text.String()
}

func (g *Group) describe() string {
	if g.Merge {
		return "merge:" + g.MemberZones()
	}
	return "failover:" + g.MemberZones()
}
