package verdict

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/zoneferry/zoneferry/internal/consulprobe"
	"github.com/zoneferry/zoneferry/internal/display"
	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/lease"
	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/internal/spelling"
	"github.com/zoneferry/zoneferry/resolver/internal/consuldns"
	"github.com/zoneferry/zoneferry/resolver/internal/export"
)

const (
	didYouMean     = "Did you mean "
	maxSuggestions = 3

	// aclAdvice is for the token with which Consul's agents answer DNS.
	aclAdvice = `Give it read on service_prefix "" and node_prefix "". ` + consulprobe.WhichToken
)

// deniedByConsul explains an NXDOMAIN from a local Consul cluster, with its API.
func (j judge) deniedByConsul() report.Verdict {
	if v, ok := j.notExported(); ok {
		return v
	}
	name, isService := consuldns.ParseService(j.Prefix(), j.Route.Traits)
	if !isService {
		return j.deniedOtherForm()
	}
	catalog, err := j.catalog()
	if err != nil {
		return j.withoutAPI(err)
	}
	if name.Datacenter != "" && catalog.Datacenters != nil && !j.exportsApply() && !slices.Contains(catalog.Datacenters, name.Datacenter) {
		return j.noSuchCluster(name.Datacenter, "Consul's datacenters are "+display.List(catalog.Datacenters))
	}
	tags, listed := catalog.Services[name.Service]
	rule, shown := export.RuleFor(j.Route, j.View, name.Service, tags)
	if !shown && listed && j.ForOperator {
		return newVerdict(report.NotExported, j.exportAdvice(), "%s is registered in %s, but no rule exports it to %s.", name.Service, j.source(), j.asker())
	}
	if !shown || j.exportsApply() && !listed {
		return j.notRegistered(name, catalog)
	}

	answer := j.WaitAPI(j.serviceName(consuldns.ServiceName{Service: name.Service, Datacenter: j.shownDatacenter(name)}))
	if answer.Failed() && strings.Contains(answer.Err().Error(), lease.ErrHiddenByACLs.Error()) {
		return j.hiddenFromGateway()
	} else if answer.Failed() {
		return j.withoutAPI(answer.Err())
	}
	instances := slices.DeleteFunc(slices.Clone(answer.Entry.Extra.Instances), func(in lease.Instance) bool { return !in.HasTag(rule.Tag) })
	if len(instances) == 0 || j.exportsApply() && j.isHiddenDespiteItsRule(name, rule.Tag) {
		return j.notRegistered(name, catalog)
	}
	return j.registered(name, instances, catalog)
}

// exportsApply reports whether the asker is an outsider whom exports restrict.
func (j judge) exportsApply() bool { return j.View.Outsider && j.Route.Exports != nil }

// shownDatacenter returns the datacenter to look in. Exports show only the cluster's own.
func (j judge) shownDatacenter(name consuldns.ServiceName) string {
	if j.exportsApply() {
		return ""
	}
	return name.Datacenter
}

func (j judge) serviceName(name consuldns.ServiceName) string {
	return dnsname.Join(name.Prefix(j.Route.ServiceDomain && !j.hasKind()), j.Zone)
}

// catalog returns the cluster's list of services.
func (j judge) catalog() (*lease.Catalog, error) {
	answer := j.WaitAPI(j.Zone)
	if answer.Failed() {
		return nil, answer.Err()
	}
	if answer.Stale() {
		return nil, errors.New("the cluster's API is not answering")
	}
	return answer.Entry.Extra.Catalog, nil
}

// notExported tells an operator that exports hide a name which insiders can see.
func (j judge) notExported() (v report.Verdict, ok bool) {
	if !j.ForOperator || !j.exportsApply() {
		return report.Verdict{}, false
	}
	hidden := slices.IndexFunc(j.Steps, func(step report.Step) bool { return strings.HasPrefix(step.Text, export.Hidden) })
	// A NODATA is no proof that the name exists: it may be our repair of an NXDOMAIN.
	hasRecords := func(qtype uint16) bool {
		inside := j.WaitDirect(j.Name, qtype).Entry
		return inside.Rcode == dns.RcodeSuccess && inside.HasAnswers()
	}
	if !hasRecords(j.Type) && !hasRecords(dns.TypeA) {
		return report.Verdict{}, false
	}
	why := "the exports show none of its instances, or hide the host that it leads to"
	if hidden >= 0 {
		why = strings.TrimPrefix(j.Steps[hidden].Text, export.Hidden)
	}
	return newVerdict(report.NotExported, j.exportAdvice(), "%s exists, but is hidden from %s: %s.", j.name(), j.asker(), strings.TrimSuffix(why, ".")), true
}

func (j judge) asker() string { return display.Zone(j.View.Names[0]) }

func (j judge) exportAdvice() string {
	return "Add a rule for it to the exports of " + j.source() + "."
}

// deniedOtherForm explains a name that is not a service's.
func (j judge) deniedOtherForm() report.Verdict {
	kind := dnsname.ParseForm(j.Prefix()).Kind
	switch {
	case kind == "":
		return j.notAServiceName()
	case j.exportsApply():
		return newVerdict(report.NotRegistered, "Ask for a service's name.", "%s is not the name of a service that %s offers here.", j.name(), j.source())
	case j.Route.DeniedByACLs():
		return j.hiddenFromDNS()
	case kind == "node":
		return newVerdict(report.NotRegistered, "Check the spelling against consul catalog nodes.", "The Consul of %s has no node named %s.", j.source(), j.name())
	}
	return newVerdict(report.NotFound, "Check the name in that Consul.",
		"The Consul of %s denies %s. The gateway cannot look further into a .%s name in this form.", j.source(), j.name(), kind)
}

func (j judge) withoutAPI(why error) report.Verdict {
	if j.Route.DeniedByACLs() {
		return j.hiddenFromDNS()
	}
	fix := "Check the spelling and the service's health checks. With the API working, the gateway can tell which it is."
	if j.Route.Instances == nil {
		fix = "Check the spelling and the service's health checks. With consul.address set on that cluster, the gateway can tell which it is."
	}
	return newVerdict(report.NotFound, fix,
		"The Consul of %s denies %s, so it is not registered, has no healthy instance, or is hidden by ACLs; the API cannot say which (%v).",
		j.source(), j.name(), why)
}

func (j judge) hiddenFromDNS() report.Verdict {
	return newVerdict(report.HiddenByACL, aclAdvice, "ACLs hide %s from the token with which the agents of %s answer DNS.", j.name(), j.source())
}

func (j judge) hiddenFromGateway() report.Verdict {
	return newVerdict(report.HiddenByACL, "Both the gateway's token and the agents' DNS token need to read it. "+aclAdvice,
		"%s is registered in %s, but ACLs hide it from the gateway's API token.", j.name(), j.source())
}

func (j judge) notRegistered(name consuldns.ServiceName, catalog *lease.Catalog) report.Verdict {
	if j.Route.DeniedByACLs() && len(catalog.Services) == 0 {
		return j.hiddenFromDNS()
	}
	others := slices.DeleteFunc(j.shownNames(catalog), func(other string) bool { return other == name.Service })
	near := spelling.Nearest(name.Service, others, maxSuggestions)
	message := fmt.Sprintf("No service %s is registered in %s", name.Service, j.source())
	if catalog.Filtered {
		message += ", unless ACLs hide it from the gateway's API token"
	}
	if len(near) == 0 {
		return newVerdict(report.NotRegistered, "Run zoneferry services to see what can be resolved.", "%s.", message)
	}
	name.Service = near[0]
	return newVerdict(report.NotRegistered, didYouMean+display.Zone(j.serviceName(name))+"?", "%s; similar names: %s.", message, display.List(near))
}

// registered explains an NXDOMAIN for a service that has instances.
func (j judge) registered(name consuldns.ServiceName, instances []lease.Instance, catalog *lease.Catalog) report.Verdict {
	tagged := slices.DeleteFunc(slices.Clone(instances), func(in lease.Instance) bool { return !in.HasTag(name.Tag) })
	if len(tagged) == 0 {
		return j.noSuchTag(name, instances)
	}
	if !slices.ContainsFunc(tagged, func(in lease.Instance) bool { return len(in.Failing) == 0 }) {
		return j.noHealthyInstance(name, tagged)
	}

	// The API shows an instance that is not critical. The NXDOMAIN may be a moment old.
	usual := j.serviceName(consuldns.ServiceName{Service: name.Service, Tag: name.Tag, Datacenter: j.shownDatacenter(name)})
	inside := j.afresh().WaitDirect(usual, dns.TypeA)
	isPassing := func(in lease.Instance) bool { return len(in.Failing) == 0 && !in.Warning }
	switch {
	case inside.Failed():
		return j.failure(inside.Err())
	case inside.Entry.Rcode == dns.RcodeNameError && !slices.ContainsFunc(tagged, isPassing):
		return j.noHealthyInstance(name, tagged)
	case inside.Entry.Rcode == dns.RcodeNameError:
		return j.hiddenFromDNS()
	case j.existsNow():
		return j.outdated()
	case usual == j.Name:
		return j.notRegistered(name, catalog) // The exports show none of the healthy instances.
	}
	return newVerdict(report.NotAServiceName, "Ask for "+display.Zone(usual)+".",
		"The service %s is healthy in %s, but is not answered in the form %s.", name.Service, j.source(), j.name())
}

// isHiddenDespiteItsRule reports whether an outsider is denied a service that
// Consul answers for, as it is denied an alias of a hidden host.
func (j judge) isHiddenDespiteItsRule(name consuldns.ServiceName, ruleTag string) bool {
	plain := j.serviceName(consuldns.ServiceName{Service: name.Service})
	q := j.afresh()
	outside := q.Next(j.Route, plain, dns.TypeA).Wait()
	if outside.Entry.Rcode != dns.RcodeNameError || isWithheld(outside.Entry.Note) {
		return false
	}
	return q.WaitDirect(j.serviceName(consuldns.ServiceName{Service: name.Service, Tag: ruleTag}), dns.TypeA).Entry.HasAnswers()
}

func (j judge) noSuchTag(name consuldns.ServiceName, instances []lease.Instance) report.Verdict {
	var tags []string
	for _, in := range instances {
		tags = append(tags, in.Tags...)
	}
	slices.Sort(tags)
	existing := "it has no tags"
	if len(tags) > 0 {
		existing = "its tags are " + display.Text(display.List(slices.Compact(tags)))
	}
	fix := "Use one of its tags, or ask for " + display.Zone(j.serviceName(consuldns.ServiceName{Service: name.Service})) + "."
	return newVerdict(report.NoSuchTag, fix, "No instance of %s in %s has the tag %s; %s.", name.Service, j.source(), name.Tag, existing)
}

func (j judge) noHealthyInstance(name consuldns.ServiceName, instances []lease.Instance) report.Verdict {
	var failing []string
	for _, in := range instances {
		for _, check := range in.Failing {
			failing = append(failing, fmt.Sprintf("%q on %s", check, in.Node))
		}
	}
	message := fmt.Sprintf("%s has %s in %s, and none is healthy", name.Service, plural(len(instances), "instance"), j.source())
	const fix = "Fix the failing checks in that cluster."
	switch {
	case j.View.Outsider && !j.ForOperator: // Outsiders get counts, and never the names of nodes.
		return newVerdict(report.NoHealthyInstance, fix, "%s.", message)
	case len(failing) == 0:
		return newVerdict(report.NoHealthyInstance, fix, "%s: their checks warn, and Consul's only_passing leaves such instances out.", message)
	}
	return newVerdict(report.NoHealthyInstance, fix, "%s; the failing checks are %s.", message, display.Text(display.List(failing)))
}
