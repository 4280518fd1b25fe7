package redact

import (
	"strings"
	"testing"

	"github.com/zricethezav/gitleaks/v8/config"
)

// Rules are compiled at their first use, so only this test would notice one that an upgrade has broken.
func TestEveryRuleCompilesAndCanBeReached(t *testing.T) {
	t.Parallel()
	rules := index().rules
	if len(rules) < 200 {
		t.Errorf("there are only %d rules", len(rules))
	}
	for _, r := range rules {
		if r.pattern().MatchString("") || len(r.keywords) == 0 || !marker.MatchString(Marker(r.kind)) {
			t.Errorf("the rule %q matches nothing at all, has no keyword, or cannot name a marker", r.kind)
		}
		if all := strings.Join(r.keywords, ""); all != strings.ToLower(all) {
			t.Errorf("the rule %q has a keyword with capitals", r.kind)
		}
	}
	for _, piece := range []string{anyName, endInCode} {
		if !strings.Contains(config.DefaultConfig, piece) {
			t.Errorf("gitleaks no longer writes %s, so its rules are not adapted to prose", piece)
		}
	}
}
