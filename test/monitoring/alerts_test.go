package monitoring

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/zoneferry/zoneferry/internal/rig"
)

const (
	alertRules = "../../deploy/monitoring/alerts.yaml"
	alertTests = "testdata/alerts_test.yaml"
)

func TestTheAlertRulesAreValid(t *testing.T) {
	t.Parallel()
	wantMatches(t, rig.Output(t, "promtool", "check", "rules", alertRules), `SUCCESS: \d\d rules`)
}

func TestEachAlertFiresOnItsFaultAndIsQuietWithoutIt(t *testing.T) {
	t.Parallel()
	rules, err := os.ReadFile(alertRules)
	rig.Must(t, err)
	tests, err := os.ReadFile(alertTests)
	rig.Must(t, err)
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(string(rules), -1)
	if len(alerts) == 0 {
		t.Fatal("no alert was found")
	}
	for _, alert := range alerts {
		for _, behaviour := range []string{" fires on its fault", " is quiet without it"} {
			if name := alert[1] + behaviour; !strings.Contains(string(tests), "name: "+name) {
				t.Errorf("%s has no test named %q", alertTests, name)
			}
		}
	}
	wantMatches(t, rig.Output(t, "promtool", "test", "rules", alertTests), `SUCCESS`)
}
