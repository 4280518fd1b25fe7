package web

import (
	"strings"
	"testing"

	"agentfleet/protocol"
)

func TestEachPageOfWorkListsWhatIsAwaitedAsText(t *testing.T) {
	work := protocol.Summary{Status: protocol.Cancelled, Awaited: &protocol.Awaited{
		Calls: 2, Trouble: "<b>\u202e", ProviderBatches: []protocol.ProviderBatch{{ID: "<i>", Calls: 2}},
	}}
	templates, err := viewerTemplates()
	if err != nil {
		t.Fatal(err)
	}
	for noun, page := range map[string]any{
		"batch":      batchPage{BatchView: protocol.BatchView{Summary: work}},
		"run":        runPage{RunView: protocol.RunView{Summary: work}},
		"evaluation": evaluationPage{EvaluationView: protocol.EvaluationView{Summary: work, Variants: []protocol.VariantView{{}}}},
	} {
		var out strings.Builder
		if err := templates.ExecuteTemplate(&out, noun, page); err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{"The " + noun + " awaits 2 calls", "kept and charged", "Provider batch &lt;i&gt;: 2 calls", `&lt;b&gt;\u202e`} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("the %s page lacks %q:\n%s", noun, want, &out)
			}
		}
	}
}
