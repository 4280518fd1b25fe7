package source_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"agentfleet/internal/ticket/source"
)

func between(text, start, end string) string {
	return text[strings.Index(text, start) : strings.LastIndex(text, end)+len(end)]
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkRead shows whether ten times the tickets take ten times the time and memory.
func BenchmarkRead(b *testing.B) {
	many := func(one string, n int) string { return numbered(strings.ReplaceAll(one, "APP-1", "APP-№"), n) }
	table := func(n int) string {
		header, rows, _ := strings.Cut(separatedBy(","), "\n")
		return header + "\n" + many(between(rows, `"Export`, "web,\n"), n)
	}
	for _, format := range []struct {
		name  string
		write func(n int) string
	}{
		{"CSV", table},
		{"JiraJSON", func(n int) string {
			return `{"issues":[` + strings.TrimSuffix(many(between(jiraPage, `{"self"`, `cart"}}`)+",", n), ",") + "]}"
		}},
		{"JiraXML", func(n int) string { return "<rss>" + many(between(jiraXML, "<item>", "</item>"), n) + "</rss>" }},
		{"GitHub", func(n int) string { return numbered(strings.ReplaceAll(ghOne, "1", "№"), n) }},
		{"Workbook", func(n int) string {
			return workbook(b, sheet{name: "S", csv: jiraHeader + numbered("A-№,Title №,Text №\n", n)})
		}},
	} {
		for _, n := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", format.name, n), func(b *testing.B) {
				text := format.write(n)
				before := liveBytes()
				var file source.File
				b.ReportAllocs()
				for b.Loop() {
					var err error
					if file, err = source.Read(strings.NewReader(text), "in", source.Options{}); err != nil || len(file.Tickets) != n {
						b.Fatalf("%d tickets, %v", len(file.Tickets), err)
					}
				}
				b.ReportMetric((liveBytes()-before)/(1<<20), "MiB-kept")
				runtime.KeepAlive(file)
				runtime.KeepAlive(text)
			})
		}
	}
}
