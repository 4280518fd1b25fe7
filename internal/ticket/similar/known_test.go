package similar

import (
	"encoding/csv"
	"flag"
	"os"
	"slices"
	"testing"

	"agentfleet/internal/ticket/source"
	"agentfleet/protocol"
)

var (
	ticketsFile = flag.String("tickets", "", "an export, for BenchmarkKnownDuplicates")
	pairsFile   = flag.String("pairs", "", "a CSV file with a header, and then the keys of two duplicates on each row")
)

func readFile[T any](b *testing.B, name string, read func(*os.File) (T, error)) T {
	b.Helper()
	file, err := os.Open(name)
	if err != nil {
		b.Fatalf("this benchmark needs -tickets FILE and -pairs FILE; see docs/duplicates.md: %v", err)
	}
	defer file.Close()
	content, err := read(file)
	if err != nil {
		b.Fatal(err)
	}
	return content
}

// BenchmarkKnownDuplicates measures the method against the duplicates that a project's people marked.
func BenchmarkKnownDuplicates(b *testing.B) {
	corpus := readFile(b, *ticketsFile, func(f *os.File) (source.File, error) { return source.Read(f, f.Name(), source.Options{}) }).Tickets
	known := map[string][]string{}
	for _, pair := range readFile(b, *pairsFile, func(f *os.File) ([][]string, error) { return csv.NewReader(f).ReadAll() })[1:] {
		known[pair[0]], known[pair[1]] = append(known[pair[0]], pair[1]), append(known[pair[1]], pair[0])
	}
	// hits counts the tickets that have a known duplicate among their first matches.
	hits := func(matches [][]protocol.Match, first int) (count float64) {
		for i, found := range matches {
			if slices.ContainsFunc(found[:min(len(found), first)], func(m protocol.Match) bool { return slices.Contains(known[corpus[i].Key], m.Key) }) {
				count++
			}
		}
		return count
	}
	var found, twins [][]protocol.Match
	for b.Loop() {
		found, twins = New(corpus, everyPlace(corpus)).Find(10), New(corpus, everyPlace(corpus)).Twins()
	}
	total, confirmed := float64(len(known)), hits(twins, mostTwins)
	flagged := float64(len(slices.DeleteFunc(twins, func(m []protocol.Match) bool { return len(m) == 0 })))
	b.ReportMetric(hits(found, 1)/total, "recall@1")
	b.ReportMetric(hits(found, 5)/total, "recall@5")
	b.ReportMetric(hits(found, 10)/total, "recall@10")
	b.ReportMetric(flagged, "with-twins")
	b.ReportMetric(confirmed/total, "twin-recall")
	b.ReportMetric(confirmed/flagged, "twin-precision")
}
