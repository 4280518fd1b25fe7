package plan_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
)

func TestEconomySaysWhichModelHasNoTier(t *testing.T) {
	t.Parallel()
	const priced = "price: {input: 1, output: 2}"
	for entry, want := range map[string]struct{ problem, notice string }{
		priced:                         {problem: "gateway/m has no discounted tier that agentfleet knows of; run without --economy"},
		priced + ", economy: standard": {notice: `gateway/m has "economy: standard", so its calls cost the usual price`},
		priced + ", economy: flex":     {},
		"price: {input: 0, output: 0}": {},
	} {
		dir := t.TempDir()
		models := fmt.Sprintf("providers: {gateway: {kind: openai-compatible, base_url: 'https://llm.invalid/v1'}}\n"+
			"models: {gateway/m: {%s}}\ndefault: gateway/m\n", entry)
		if err := os.WriteFile(filepath.Join(dir, "models.yaml"), []byte(models), 0o644); err != nil {
			t.Fatal(err)
		}
		// The pipeline's two agents share the model, which is named once.
		compiled, err := plan.Compile(config.Load(dir), plan.Target{Name: "sprint-scan"}, plan.Options{Economy: true})
		if (err != nil) != (want.problem != "") || err != nil && strings.Count(err.Error(), want.problem) != 1 {
			t.Errorf("with %s: got the error %v, want %q", entry, err, want.problem)
		}
		if got := strings.Join(compiled.Notices, "\n"); got != want.notice {
			t.Errorf("with %s: got the notices %q, want %q", entry, got, want.notice)
		}
	}
}
