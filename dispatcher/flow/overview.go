package flow

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Result gives an ended ticket's run as the steps of after_batch read it.
func (s State) Result(plan protocol.Plan) protocol.TicketResult {
	result := protocol.TicketResult{
		Key: s.Ticket.Key, Title: s.Ticket.Title, Status: s.Run.Status, Planning: s.Ticket.Planning(), Error: s.Run.Error,
	}
	result.Vars, _ = s.Vars(plan)
	output := s.RunOutput(plan)
	if last, _ := s.lastRound(plan.Steps); !s.Steps[last.Name].Structured || json.Unmarshal([]byte(output), new(protocol.Vars)) != nil {
		result.Output = output
	}
	if summary := s.AgentSummary(plan); summary != output {
		result.AgentSummary = summary
	}
	return result
}

func readsBatch(part protocol.Part) bool { return part.Source == protocol.SourceBatch }

// fillAroundBatch fills every placeholder but those that read the batch.
func (s Scope) fillAroundBatch(template protocol.Template) (protocol.Template, error) {
	filled, size := slices.Clone(template), 0
	for i, part := range template {
		if !readsBatch(part) {
			text, _ := s.read(part)
			filled[i], size = protocol.Part{Text: text}, size+len(text)
		}
		if size > protocol.MaxInputBytes {
			return nil, errTooLong
		}
	}
	return filled, nil
}

// checkKeys takes the keys that name no known ticket out of a step's output, and says so in the step's error.
func (m *machine) checkKeys(field string, state *protocol.StepState) {
	check := keyCheck{field: field, known: knownKeys(m.Batch), batch: m.Batch}
	output, _ := check.value(json.RawMessage(state.Output))
	if state.Output = string(output); len(check.unknown) > 0 && state.Error == "" {
		const keysNamed = 10
		state.Error = fmt.Sprintf("keys that name no ticket were left out: %s", sanitize.List(slices.Compact(slices.Sorted(slices.Values(check.unknown))), keysNamed))
	}
}

// knownKeys maps the folded form of each key that the batch's results and facts have to its own spelling.
func knownKeys(batch *protocol.BatchInput) map[string]string {
	known := map[string]string{}
	add := func(key string) { known[ticket.Fold(key)] = key }
	for _, wait := range batch.Facts.Waits {
		add(wait.On)
	}
	for _, key := range slices.Concat(batch.Facts.Cycles...) {
		add(key)
	}
	for _, similar := range batch.Facts.Similar {
		for _, match := range similar.Similar {
			add(match.Key)
		}
	}
	for _, result := range batch.Results {
		add(result.Key)
	}
	return known
}

// keyCheck rewrites the lists of keys in an output.
type keyCheck struct {
	field   string
	known   map[string]string
	unknown []string
	batch   *protocol.BatchInput
	// mentioned holds every word of the batch that looks like a key. It is filled when it is first needed.
	mentioned map[string]bool
}

var (
	keyLike = regexp.MustCompile(`\b[A-Z][A-Z0-9_]+-\d+\b`)
	// standard matches the names that look like keys, and that a model may know by itself.
	standard = regexp.MustCompile(`^(?:UTF|ISO|SHA|AES|RSA|RFC|CVE|CWE|PEP|ECMA|SOC|GPT|COVID)-`)
)

// sentence replaces the keys that a text has and that the batch nowhere mentions, since the model has invented them.
func (c *keyCheck) sentence(text string) string {
	return keyLike.ReplaceAllStringFunc(text, func(key string) string {
		if c.known[ticket.Fold(key)] != "" || standard.MatchString(key) || c.isMentioned(key) {
			return key
		}
		c.unknown = append(c.unknown, key)
		return "[unknown ticket]"
	})
}

func (c *keyCheck) isMentioned(key string) bool {
	if c.mentioned == nil {
		c.mentioned = map[string]bool{}
		for _, field := range protocol.BatchFields() {
			for _, word := range keyLike.FindAll(c.batch.Field([]string{field}), -1) {
				c.mentioned[string(word)] = true
			}
		}
	}
	return c.mentioned[key]
}

// value checks every text, and every list under the field's name. It reports false for an object whose list is left with no
// key. A list drops such an item, since nothing ties the item to the batch.
func (c *keyCheck) value(raw json.RawMessage) (checked json.RawMessage, hasKeys bool) {
	var text *string
	if json.Unmarshal(raw, &text) == nil && text != nil {
		return encode(c.sentence(*text)), true
	}
	var items []json.RawMessage
	if json.Unmarshal(raw, &items) == nil && items != nil {
		kept := []json.RawMessage{}
		for _, item := range items {
			if item, keep := c.value(item); keep {
				kept = append(kept, item)
			}
		}
		return encode(kept), true
	}
	var fields protocol.Vars
	if json.Unmarshal(raw, &fields) != nil || fields == nil {
		return raw, true
	}
	hasKeys = true
	for name, value := range fields {
		var keys []string
		if name == c.field && json.Unmarshal(value, &keys) == nil {
			keys = c.keys(keys)
			fields[name], hasKeys = encode(keys), len(keys) > 0
		} else {
			fields[name], _ = c.value(value)
		}
	}
	return encode(fields), hasKeys
}

func (c *keyCheck) keys(written []string) []string {
	kept := []string{}
	for _, key := range written {
		if own, ok := c.known[ticket.Fold(key)]; ok {
			kept = append(kept, own)
		} else {
			c.unknown = append(c.unknown, key)
		}
	}
	return ticket.Distinct(kept)
}
