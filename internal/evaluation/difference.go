package evaluation

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"agentfleet/internal/output/finding"
	"agentfleet/internal/output/spool"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Result is one ticket's run in a batch, with the run's own answer.
type Result struct {
	Key, Title, Run string
	// Fingerprint is a hash of the ticket.
	Fingerprint string
	Status      protocol.Status
	Vars        protocol.Vars
	Output      string
}

// Compare fills in what differs between two batches' results. It takes only the runs that answered or failed, and of those
// with one key only the first. enums names the vars that either batch's schemas hold to a few values.
func Compare(c *protocol.BatchComparison, a, b *spool.List[Result], enums map[string]bool) error {
	c.Differ, c.OnlyA, c.OnlyB = []protocol.TicketDifference{}, []string{}, []string{}
	inA, inB := map[string]bool{}, make(map[string]int, b.Len())
	var keysOfB []string
	for place := range b.Len() {
		key := b.At(place).Key
		if _, seen := inB[ticket.Fold(key)]; !seen {
			inB[ticket.Fold(key)], keysOfB = place, append(keysOfB, key)
		}
	}
	for first := range a.All() {
		key := ticket.Fold(first.Key)
		if inA[key] {
			continue
		}
		inA[key] = true
		if place, found := inB[key]; found {
			compareResults(c, first, b.At(place), enums)
		} else {
			c.OnlyA = append(c.OnlyA, first.Key)
		}
	}
	c.OnlyB = append(c.OnlyB, slices.DeleteFunc(keysOfB, func(key string) bool { return inA[ticket.Fold(key)] })...)
	return cmp.Or(a.Err(), b.Err())
}

func compareResults(c *protocol.BatchComparison, first, second Result, enums map[string]bool) {
	c.Compared++
	if fields := differences(first, second, enums); fields != nil {
		c.Differ = append(c.Differ, protocol.TicketDifference{
			Key: first.Key, Title: second.Title, RunA: first.Run, RunB: second.Run, Edited: first.Fingerprint != second.Fingerprint, Fields: fields,
		})
	} else if first.Output != second.Output || identityOfVars(first.Vars) != identityOfVars(second.Vars) {
		c.Reworded++
	}
}

// differences leaves out sentences, which a model words differently each time, unless the results hold nothing else.
func differences(a, b Result, enums map[string]bool) (fields []protocol.FieldDifference) {
	switch {
	case a.Status.Answered() != b.Status.Answered():
		return []protocol.FieldDifference{{Field: "status", A: quote(string(a.Status)), B: quote(string(b.Status))}}
	case len(a.Vars)+len(b.Vars) == 0 && !Same(quote(a.Output), quote(b.Output)):
		return []protocol.FieldDifference{{Field: "output", A: quote(a.Output), B: quote(b.Output)}}
	}
	both := protocol.Vars{}
	maps.Copy(both, a.Vars)
	maps.Copy(both, b.Vars)
	var sentences []protocol.FieldDifference
	onlySentences := true
	for _, name := range slices.Sorted(maps.Keys(both)) {
		field := protocol.FieldDifference{Field: name, A: a.Vars[name], B: b.Vars[name]}
		if !Same(field.A, field.B) {
			sentences = append(sentences, field)
		}
		if !enums[name] && (!isExact(name, field.A) || !isExact(name, field.B)) {
			field.A, field.B = finding.Stable(name, field.A), finding.Stable(name, field.B)
		}
		if onlySentences = onlySentences && field.A == nil && field.B == nil; !Same(field.A, field.B) {
			fields = append(fields, field)
		}
	}
	if onlySentences {
		return sentences
	}
	return fields
}

// isExact reports whether a value is a number, a boolean, a name of a few words, or a list of single words such as keys.
func isExact(name string, value json.RawMessage) bool {
	const longestWord = 40
	isSentence := func(item json.RawMessage) bool {
		return !isScalar(item) || len(humanize.Value(item)) > longestWord || strings.ContainsAny(humanize.Value(item), " \n")
	}
	return !finding.IsLead(name) && (finding.IsLabel(humanize.Value(value)) || !slices.ContainsFunc(ticket.Items(value), isSentence))
}
