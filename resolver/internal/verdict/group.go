package verdict

import (
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/zoneferry/zoneferry/internal/display"
	"github.com/zoneferry/zoneferry/internal/dnsname"
	"github.com/zoneferry/zoneferry/internal/report"
	"github.com/zoneferry/zoneferry/resolver/internal/group"
)

// maxJudgedMembers bounds the members whose verdicts make up a group's.
const maxJudgedMembers = 64

// byInterest orders the verdicts of members. One on a service that exists says
// more than one on a service that does not.
var byInterest = []string{
	report.AddressWithheld, report.AliasUnresolved, report.NoHealthyInstance, report.NoSuchTag, report.HiddenByACL,
	report.NotExported, report.SourceUnreachable, report.NotFound, report.NotAServiceName, report.NoSuchCluster, report.NotRegistered,
}

// deniedByGroup gives the most telling of its members' verdicts.
func (j judge) deniedByGroup() report.Verdict {
	queries := group.MemberQueries(j.Query)
	if len(queries) == 0 {
		return j.passedToNoMember()
	}
	queries = queries[:min(len(queries), maxJudgedMembers)]
	verdicts := make([]report.Verdict, len(queries))
	var judging sync.WaitGroup
	for i := range queries {
		judging.Go(func() { verdicts[i] = For(&queries[i], queries[i].Wait(), Context{ForOperator: j.ForOperator}) })
	}
	judging.Wait()
	if slices.ContainsFunc(verdicts, func(v report.Verdict) bool { return v.Code == report.Answered }) {
		return j.outdated()
	}

	rank := func(v report.Verdict) int {
		// Among equals, a verdict with a suggestion comes first.
		rank := 2 * (len(byInterest) - slices.Index(byInterest, v.Code))
		if strings.HasPrefix(v.Fix, didYouMean) {
			rank++
		}
		return rank
	}
	best := slices.MaxFunc(verdicts, func(a, b report.Verdict) int { return rank(a) - rank(b) })
	var zones []string
	for _, q := range queries {
		zones = append(zones, display.Zone(q.Zone))
	}
	if strings.HasPrefix(best.Fix, didYouMean) { // Suggest it under the group's zone.
		memberZone := zones[slices.Index(verdicts, best)]
		best.Fix = strings.Replace(best.Fix, "."+memberZone+"?", "."+display.Zone(j.Zone)+"?", 1)
	}
	return newVerdict(best.Code, best.Fix, "No member (%s) has %s: %s", display.List(zones), j.name(), asClause(best.Message))
}

// asClause lets a sentence continue another, unless it begins with an acronym.
func asClause(sentence string) string {
	if len(sentence) < 2 || unicode.IsUpper(rune(sentence[1])) {
		return sentence
	}
	return strings.ToLower(sentence[:1]) + sentence[1:]
}

// passedToNoMember explains a name that the group does not pass on.
func (j judge) passedToNoMember() report.Verdict {
	form := dnsname.ParseForm(j.Prefix())
	switch {
	case form.Kind == "virtual":
		return newVerdict(report.NotFound, "Ask for the .service name.", "A .virtual name is answered only by a local member, and the group has none.")
	case len(form.Place) > 0:
		return j.noSuchCluster(form.Place[len(form.Place)-1], "a group passes no datacenter on")
	}
	return j.notAServiceName()
}
