package report

import (
	"encoding/json"
	"io"

	"agentfleet/protocol"
)

type jsonReport struct {
	Findings jsonFindings `json:"findings"`
	Failures []failure    `json:"failures"`
	protocol.BatchView
}

type jsonFindings struct {
	GroupedBy string      `json:"grouped_by"`
	Groups    []jsonGroup `json:"groups"`
	Rules     []ruleCount `json:"rules"`
}

type jsonGroup struct {
	Value string   `json:"value"`
	Keys  []string `json:"keys"`
}

// JSON writes the batch as the API gives it, after an index of its findings and failures. A dry run's
// placeholders are left out.
func (r Report) JSON(w io.Writer) error {
	findings := jsonFindings{GroupedBy: r.groupedBy, Groups: []jsonGroup{}, Rules: r.Rules}
	for _, g := range r.groups {
		if r.groupedBy != "" {
			findings.Groups = append(findings.Groups, jsonGroup{g.value, keysOf(g.results)})
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(jsonReport{findings, r.Failures, r.BatchView})
}
