package report

import (
	"cmp"
	"encoding/csv"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// maxVarColumns bounds the table when a schema lets a model invent var names. The rarest vars then share one column.
const maxVarColumns = 100

// A negative number starts like a formula, but is not escaped, so that a spreadsheet still reads it as a number.
var negativeNumber = regexp.MustCompile(`^-\d{1,15}(?:\.\d{1,15})?$`)

type column struct {
	name string
	cell func(result) string
}

// CSV writes a row for every ticket, in the batch's order. The file starts with a byte-order mark, because Excel
// otherwise reads UTF-8 as the local code page.
func (r Report) CSV(w io.Writer) error {
	if _, err := io.WriteString(w, "\uFEFF"); err != nil {
		return err
	}
	columns, out := r.columns(), csv.NewWriter(w)
	out.UseCRLF = true
	cells := make([]string, len(columns))
	for i, c := range columns {
		cells[i] = sanitize.Cell(c.name)
	}
	err := out.Write(cells)
	for place := 0; place < len(r.rows) && err == nil; place++ {
		row := r.csvRow(place)
		for i, c := range columns {
			if cells[i] = c.cell(row); !negativeNumber.MatchString(cells[i]) {
				cells[i] = sanitize.Cell(cells[i])
			}
		}
		err = out.Write(cells)
	}
	out.Flush()
	return cmp.Or(r.Err(), err, out.Error())
}

func (r Report) csvRow(place int) result { return wholeResult(r.ticket(place)).amongTwins(r.offered) }

// These columns are left out if they are empty in every row.
var (
	outputColumns = []column{
		{"output", func(t result) string { return t.Prose }},
		{"parallel_agents", func(t result) string { return t.Parallel }},
	}
	noteColumns = []column{
		{"corrections", func(t result) string { return humanize.Corrections(t.Corrections) }},
		{"tool_failures", func(t result) string { return humanize.ToolFailures(t.ToolFailures) }},
		{"skip_reason", func(t result) string { return t.SkipReason }},
		{"tracker_write", func(t result) string { return string(cmp.Or(t.Write, &protocol.WriteState{}).Status) }},
		{"tracker_detail", func(t result) string { return cmp.Or(t.Write, &protocol.WriteState{}).Detail }},
	}
	estimateColumns = []column{{"estimated_cost_usd", func(t result) string {
		if t.EstimatedCost == 0 {
			return ""
		}
		return t.EstimatedCost.Decimal()
	}}}
)

// columnUse is what a pass over the rows finds out about the columns.
type columnUse struct {
	// used names the columns that may be left out, and that some row has a cell in.
	used map[string]bool
	// varUses counts the rows that have each var, and varRanks has its place in reading order.
	varUses, varRanks map[string]int
}

func (r Report) columnUse() columnUse {
	use, optional := columnUse{map[string]bool{}, map[string]int{}, map[string]int{}}, slices.Concat(outputColumns, noteColumns, estimateColumns)
	for place := range r.rows {
		row := r.csvRow(place)
		for _, c := range optional {
			use.used[c.name] = use.used[c.name] || c.cell(row) != ""
		}
		for _, d := range row.details {
			use.varUses[d.name], use.varRanks[d.name] = use.varUses[d.name]+1, d.rank()
		}
	}
	return use
}

func (u columnUse) usedOf(columns []column) []column {
	return slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return !u.used[c.name] })
}

func (r Report) columns() []column {
	use := r.columnUse()
	first := []column{
		{"key", func(t result) string { return t.Key }},
		{"title", func(t result) string { return t.Title }},
		{"status", func(t result) string {
			if r.DryRun {
				return "dry run: " + string(t.Status)
			}
			return string(t.Status)
		}},
	}
	last := use.usedOf(outputColumns)
	if r.Changed {
		last = append(last,
			changeColumn("new", newFindings),
			changeColumn("fixed", fixedFindings),
			changeColumn("still_open", openFindings),
			changeColumn("other_changes", altered),
			column{"reused_from", func(t result) string { return t.ReusedFrom.Batch }})
	}
	last = append(last, use.usedOf(noteColumns)...)
	last = append(last,
		column{"error", func(t result) string { return t.Error }},
		column{"cost_usd", func(t result) string { return t.Cost.Decimal() }},
		column{"url", func(t result) string { return link(t.URL) }},
		column{"run", func(t result) string { return t.Run }},
		column{"ticket_status", func(t result) string { return t.TicketStatus }},
		column{"assignee", func(t result) string { return t.Assignee }},
		column{"type", func(t result) string { return t.Type }},
		column{"priority", func(t result) string { return t.Priority }},
		column{"points", func(t result) string {
			if t.Points == nil {
				return ""
			}
			return strconv.FormatFloat(*t.Points, 'f', -1, 64)
		}})
	last = append(last, use.usedOf(estimateColumns)...)
	vars := use.varColumns(r.groupedBy)
	for i, v := range vars {
		if slices.ContainsFunc(slices.Concat(first, last), func(c column) bool { return strings.EqualFold(c.name, v.name) }) {
			vars[i].name = "vars." + v.name
		}
	}
	return slices.Concat(first, vars, last)
}

func changeColumn(name string, pick func(*protocol.Changes) []protocol.Finding) column {
	texts := changeTexts(pick)
	return column{name, func(t result) string { return strings.Join(texts(t.TicketView), "\n") }}
}

// varColumns gives a column for each var: the grouping var first, and the rest in reading order.
func (u columnUse) varColumns(groupedBy string) (columns []column) {
	uses, ranks := u.varUses, u.varRanks
	ranks[groupedBy] = -1
	names := slices.SortedFunc(maps.Keys(uses), func(a, b string) int { return cmp.Or(uses[b]-uses[a], cmp.Compare(a, b)) })
	common := names[:min(len(names), maxVarColumns)]
	slices.SortFunc(common, func(a, b string) int { return cmp.Or(ranks[a]-ranks[b], cmp.Compare(a, b)) })
	for _, name := range common {
		columns = append(columns, column{name, func(t result) string {
			if i := slices.IndexFunc(t.details, func(d detail) bool { return d.name == name }); i >= 0 {
				return strings.Join(t.details[i].Items, "\n")
			}
			return ""
		}})
	}
	if len(common) == len(names) {
		return columns
	}
	return append(columns, column{"other_vars", func(t result) string {
		var lines []string
		for _, d := range t.details {
			if !slices.Contains(common, d.name) {
				lines = append(lines, d.name+": "+strings.Join(d.Items, "; "))
			}
		}
		return strings.Join(lines, "\n")
	}})
}

// link gives the address if it is safe to follow and to forward, and the empty text otherwise.
func link(address string) string {
	if sanitize.IsWebAddress(address) {
		return address
	}
	return ""
}
