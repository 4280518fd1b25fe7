package report

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"

	"agentfleet/internal/output/spool"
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
			findings.Groups = append(findings.Groups, jsonGroup{g.value, r.keysOf(g.places)})
		}
	}
	out := bufio.NewWriter(w)
	document := spool.NewDocument(htmlEscaper{out}, jsonReport{findings, r.Failures, r.Outline()})
	r.Fill(document, func(yield func(protocol.TicketView) bool) {
		for t := range r.Tickets.All() {
			if !yield(withoutPlaceholders(t, r.DryRun)) {
				return
			}
		}
	})
	return cmp.Or(document.End(), out.Flush())
}

// htmlEscaper keeps the JSON that it is given from being taken for a page.
type htmlEscaper struct{ out io.Writer }

func (e htmlEscaper) Write(text []byte) (int, error) {
	var escaped bytes.Buffer
	json.HTMLEscape(&escaped, text)
	_, err := escaped.WriteTo(e.out)
	return len(text), err
}
