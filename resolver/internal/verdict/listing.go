package verdict

import (
	"errors"
	"slices"
	"strings"

	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/resolver/internal/export"
	"github.com/zoneferry/zoneferry/resolver/internal/route"
)

// ServiceNames lists, in order, the services of q's local zone that its asker may see.
func ServiceNames(q *route.Query) ([]string, error) {
	if !q.Route.Consul {
		return nil, errors.New("a cluster of type dns has no list of services")
	}
	j := judge{Query: q}
	catalog, err := j.catalog()
	if err != nil {
		return nil, err
	}
	if catalog.Filtered && len(catalog.Services) == 0 {
		return nil, errors.New("ACLs hide every service from the gateway's API token")
	}
	names := j.shownNames(catalog)
	slices.Sort(names)
	return names, nil
}

// shownNames returns the services that the asker can look up.
func (j judge) shownNames(catalog *lease.Catalog) []string {
	var names []string
	for name, tags := range catalog.Services {
		if _, shown := export.RuleFor(j.Route, j.View, name, tags); shown && IsResolvable(name) {
			names = append(names, name)
		}
	}
	return names
}

// IsResolvable reports whether a service's name is one label. Consul takes the
// labels before a dot for a tag.
func IsResolvable(service string) bool {
	zone, err := dnsname.ParseZone(service)
	return err == nil && zone == service+"." && !strings.Contains(service, ".")
}
