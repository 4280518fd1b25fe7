package parts_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/worker/agent/parts"
	"agentfleet/worker/model"
)

var input = protocol.Template{
	{Text: "Facts: "},
	{Source: protocol.SourceBatch, Path: []string{"facts"}},
	{Text: "\nResults: "},
	{Source: protocol.SourceBatch, Path: []string{"results"}},
}

func batchOf(tickets int) *protocol.BatchInput {
	batch := &protocol.BatchInput{Facts: protocol.Facts{Assignees: []protocol.Load{{Name: "dev-1", Tickets: tickets}}}}
	for i := range tickets {
		batch.Results = append(batch.Results, protocol.TicketResult{Key: fmt.Sprint("AB-", i), Title: "A ticket", Status: protocol.Completed})
	}
	return batch
}

var (
	keyPattern    = regexp.MustCompile(`\b(?:AB|OPS)-\d+\b`)
	answerPattern = regexp.MustCompile(`answer#\d+#`)
)

// reader answers with a numbered token, and remembers which keys each answer was made from.
type reader struct {
	t       *testing.T
	limit   int64
	padding func() string
	prompts []string
	sources map[string][]string
}

func (r *reader) keysBehind(prompt string) []string {
	if tokens := model.EstimateTokens(prompt); tokens > r.limit {
		r.t.Fatalf("a prompt has %d tokens, above the limit of %d", tokens, r.limit)
	}
	keys := keyPattern.FindAllString(prompt, -1)
	for _, answer := range answerPattern.FindAllString(prompt, -1) {
		keys = append(keys, r.sources[answer]...)
	}
	return keys
}

func (r *reader) ask(prompt string, _ func(string) bool) (string, error) {
	answer := fmt.Sprintf("answer#%d#", len(r.prompts))
	r.prompts, r.sources[answer] = append(r.prompts, prompt), r.keysBehind(prompt)
	return answer + r.padding(), nil
}

func reduce(t *testing.T, batch *protocol.BatchInput, limit int64, padding func() string) (r *reader, final string, cut int) {
	t.Helper()
	r = &reader{t: t, limit: limit, padding: padding, sources: map[string][]string{}}
	final, cut, err := parts.Reduce(input, batch, limit, r.ask)
	if err != nil {
		t.Fatal(err)
	}
	reached := map[string]bool{}
	for _, key := range r.keysBehind(final) {
		reached[key] = true
	}
	for _, key := range keyPattern.FindAllString(string(batch.Field([]string{"facts"}))+string(batch.Field([]string{"results"})), -1) {
		if !reached[key] {
			t.Fatalf("%s is behind no answer of the final prompt", key)
		}
	}
	return r, final, cut
}

func always(text string) func() string { return func() string { return text } }

func TestABatchThatFitsIsSentWhole(t *testing.T) {
	t.Parallel()
	batch := batchOf(20)
	r, final, _ := reduce(t, batch, 4000, always(""))
	if want := fmt.Sprintf("Facts: %s\nResults: %s", batch.Field([]string{"facts"}), batch.Field([]string{"results"})); final != want || r.prompts != nil {
		t.Errorf("after %d calls the prompt is %s", len(r.prompts), final)
	}
}

func TestTenThousandTicketsAreEachReadOnceAndSmallFactsEveryTime(t *testing.T) {
	t.Parallel()
	r, final, cut := reduce(t, batchOf(10_000), 4000, always(strings.Repeat(" word", 300)))
	all := slices.Concat(r.prompts, []string{final})
	sent := strings.Join(all, "")
	if keys, facts := len(keyPattern.FindAllString(sent, -1)), strings.Count(sent, "dev-1"); keys != 10_000 || facts != len(all) || cut > 0 {
		t.Errorf("%d keys and %d facts in %d prompts, and %d answers cut", keys, facts, len(all), cut)
	}
	if !strings.Contains(sent, "combined with others in turn") {
		t.Error("the answers needed no second round")
	}
}

func TestATicketsWaitsAreReadWithItsResult(t *testing.T) {
	t.Parallel()
	batch := batchOf(600)
	for _, result := range batch.Results {
		batch.Facts.Waits = append(batch.Facts.Waits, protocol.Wait{Key: result.Key, On: "OPS-1"})
	}
	r, _, _ := reduce(t, batch, 4000, always(""))
	for i, prompt := range r.prompts {
		// A part may end between a ticket's wait and its result.
		if waits, results := strings.Count(prompt, "OPS-1"), strings.Count(prompt, "A ticket"); waits-results > 1 || results-waits > 1 {
			t.Fatalf("part %d has %d waits and %d results", i+1, waits, results)
		}
	}
}

func TestAResultLargerThanTheWindowIsReadInPieces(t *testing.T) {
	t.Parallel()
	batch := batchOf(3)
	batch.Results[1].Output = strings.Repeat("größer \"als\" 窓\n", 3000)
	r, _, _ := reduce(t, batch, 2000, always(""))
	var joined strings.Builder
	for _, prompt := range r.prompts {
		_, list, _ := strings.Cut(prompt, "Results: ")
		var pieces []struct {
			Text  string `json:"text"`
			Start string `json:"of_item_starting"`
		}
		if err := json.NewDecoder(strings.NewReader(list)).Decode(&pieces); err != nil {
			t.Fatal(err)
		}
		for _, piece := range pieces {
			if joined.WriteString(piece.Text); piece.Text != "" && !strings.Contains(piece.Start, "AB-1") {
				t.Errorf("a piece does not name its ticket: %s", piece.Start)
			}
		}
	}
	if want, _ := protocol.PlainJSON(batch.Results[1]); joined.String() != string(want) {
		t.Errorf("the pieces have %d bytes, and the result %d", joined.Len(), len(want))
	}
}

func TestAnswersThatFillTheWindowAreCutAndCounted(t *testing.T) {
	t.Parallel()
	r, final, cut := reduce(t, batchOf(500), 2000, always(strings.Repeat("1,", 3000)))
	if cut != len(r.prompts) || !strings.Contains(final, "did not fit") {
		t.Errorf("%d of %d answers were cut, and the prompt is %s", cut, len(r.prompts), final)
	}
}

func TestAnyBatchFitsAnyWindow(t *testing.T) {
	t.Parallel()
	for seed := range uint64(60) {
		dice := rand.New(rand.NewPCG(seed, 0))
		text := func() string {
			return strings.Repeat([]string{"word ", "7,", "é", "\"\\", "\x01", "𝄞"}[dice.IntN(6)], dice.IntN(1<<dice.IntN(11)))
		}
		batch := batchOf(1 + dice.IntN(60))
		for i := range batch.Results {
			batch.Results[i].Output = text()
		}
		for i := range dice.IntN(3) * 100 {
			batch.Facts.Waits = append(batch.Facts.Waits, protocol.Wait{Key: "AB-0", On: fmt.Sprint("OPS-", i)})
		}
		reduce(t, batch, 1000+dice.Int64N(4000), text)
	}
}

func TestFailuresSayWhere(t *testing.T) {
	t.Parallel()
	down := errors.New("down")
	ask := func(string, func(string) bool) (string, error) { return "", down }
	if _, _, err := parts.Reduce(input, batchOf(500), 2000, ask); !errors.Is(err, down) || !strings.HasPrefix(err.Error(), "part 1 of ") {
		t.Errorf("got %v", err)
	}
	if _, _, err := parts.Reduce(input, batchOf(500), 500, ask); !errors.Is(err, parts.ErrNoRoom) {
		t.Errorf("got %v", err)
	}
}
