package prometheus_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryAlertIsTestedAndDocumented(t *testing.T) {
	t.Parallel()
	promtool, err := exec.LookPath("promtool")
	if err != nil {
		promtool = "../../.tools/prometheus/usr/bin/promtool"
	}
	if output, err := exec.Command(promtool, "test", "rules", "rules_test.yaml").CombinedOutput(); err != nil {
		t.Errorf("promtool, which \"make prometheus\" fetches: %v\n%s", err, output)
	}

	type rule struct {
		Alert       string
		Annotations struct{ Summary, Action string }
	}
	var file struct{ Groups []struct{ Rules []rule } }
	if err := yaml.Unmarshal([]byte(read(t, "rules.yaml")), &file); err != nil || len(file.Groups) == 0 {
		t.Fatalf("rules.yaml has no rules: %v", err)
	}
	for _, path := range []string{"rules_test.yaml", "../../docs/monitoring.md"} {
		text := read(t, path)
		for _, group := range file.Groups {
			for _, rule := range group.Rules {
				if !strings.Contains(text, rule.Alert) || rule.Annotations.Summary == "" || rule.Annotations.Action == "" {
					t.Errorf("%s needs a summary, an action and a place in %s", rule.Alert, path)
				}
			}
		}
	}
}
