package report

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
)

// Write prints the figures, the targets that they cover, and a last line of JSON with the systems' steps a second.
func (f *Figures) Write(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	f.writeFigures(table)
	f.writeTargets(table)
	if err := table.Flush(); err != nil {
		return err
	}
	last := struct {
		StepsPerSecond map[string]float64 `json:"steps_per_second"`
	}{map[string]float64{}}
	for _, system := range []string{Agentfleet, Embedded, DBOSQueued, DBOSInProcess, Temporal} {
		if rate := f.Median(StepsPerSecond, system); !math.IsNaN(rate) {
			last.StepsPerSecond[system] = math.Round(rate)
		}
	}
	return json.NewEncoder(w).Encode(last)
}

func (f *Figures) writeFigures(table io.Writer) {
	var metrics []Metric
	for _, row := range f.rows {
		if !slices.Contains(metrics, row.metric) {
			metrics = append(metrics, row.metric)
		}
	}
	for _, metric := range metrics {
		fmt.Fprintf(table, "%s\tmedian\trange\trounds\n", metric)
		for _, row := range f.rows {
			if row.metric == metric {
				fmt.Fprintf(table, "  %s\t%s\t%s to %s\t%d\n", Label(row.subject),
					number(Median(row.values)), number(slices.Min(row.values)), number(slices.Max(row.values)), len(row.values))
			}
		}
		fmt.Fprintln(table)
	}
}

func (f *Figures) writeTargets(table io.Writer) {
	measured := slices.DeleteFunc(f.targets(), func(t target) bool { return math.IsNaN(t.figure) })
	if len(measured) == 0 {
		return
	}
	fmt.Fprintln(table, "Targets\tfigure\ttarget\tresult")
	for _, target := range measured {
		result := "MISSED"
		if target.met() {
			result = "met"
		}
		fmt.Fprintf(table, "  %s\t%s\t%s %g\t%s\n", target.what, number(target.figure), target.relation, target.bound, result)
	}
	fmt.Fprintln(table)
}
