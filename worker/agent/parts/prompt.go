package parts

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// prompt is a step's input, with a text for each part of its template.
type prompt struct {
	template protocol.Template
	texts    []string
	// lists holds the places of the placeholders whose values are read in parts.
	lists []int
}

func newPrompt(template protocol.Template, batch *protocol.BatchInput) *prompt {
	p := &prompt{template: template}
	for _, part := range template {
		if part.Source == protocol.SourceBatch {
			part.Text = string(batch.Field(part.Path))
		}
		p.texts = append(p.texts, part.Text)
	}
	return p
}

// chooseLists decides which values are read in parts, and returns the tokens that are left for them. Small values,
// such as the facts of most batches, stay whole in every prompt.
func (p *prompt) chooseLists(limit int64) (room int64) {
	room, forSmall := limit, limit/4
	for place, part := range p.template {
		tokens := model.EstimateTokens(p.texts[place])
		switch {
		case part.Source != protocol.SourceBatch:
		case tokens <= forSmall:
			forSmall -= tokens
		default:
			p.lists, tokens = append(p.lists, place), model.EstimateTokens(readInParts)
		}
		// Each estimate is rounded down, which the extra tokens make up for.
		room -= tokens + 2
	}
	if len(p.lists) == 0 {
		return 0
	}
	return room
}

// entry is one item of a list, as JSON. place is that of the placeholder whose list it is in.
type entry struct {
	place  int
	json   string
	tokens int64
}

// separatorTokens covers the comma and the line break after an entry, and the rounding of its estimate.
const separatorTokens = 4

func newEntry(place int, json string) entry {
	return entry{place: place, json: json, tokens: model.EstimateTokens(json) + separatorTokens}
}

// entries lists the items of the large values, with the facts about a ticket beside its result. An item that
// exceeds the room alone is spread over several entries.
func (p *prompt) entries(results []protocol.TicketResult, room int64) (entries []entry) {
	positions := make(map[string]int, len(results))
	for i, result := range results {
		positions[result.Key] = i + 1
	}
	// The first list holds the items that are about no single ticket.
	byTicket := make([][]entry, len(results)+1)
	for _, place := range p.lists {
		for _, item := range items(p.texts[place]) {
			at := positions[item.key]
			if whole := newEntry(place, item.json); whole.tokens <= room {
				byTicket[at] = append(byTicket[at], whole)
			} else {
				byTicket[at] = append(byTicket[at], spread(place, item.json, room)...)
			}
		}
	}
	return slices.Concat(byTicket...)
}

// item is one item of a list, with the key of the ticket that it is about, if there is one.
type item struct{ key, json string }

// items gives the items of a list. The facts are several lists, so each of their items is labelled with its list's name.
func items(value string) (all []item) {
	var list []json.RawMessage
	if json.Unmarshal([]byte(value), &list) == nil {
		for _, raw := range list {
			var about struct {
				Key string `json:"key"`
			}
			if json.Unmarshal(raw, &about) != nil {
				// An overdue ticket is only a key, and a cycle is about no single ticket.
				_ = json.Unmarshal(raw, &about.Key)
			}
			all = append(all, item{about.Key, string(raw)})
		}
		return all
	}
	var facts protocol.Vars
	_ = json.Unmarshal([]byte(value), &facts) // A value of the batch is a list or the facts.
	for _, name := range protocol.FactNames() {
		for _, fact := range items(string(facts[name])) {
			all = append(all, item{fact.key, fmt.Sprintf("{%q:%s}", name, fact.json)})
		}
	}
	return all
}

// spread gives each piece of an item the item's start, which has the ticket's key.
func spread(place int, item string, room int64) (entries []entry) {
	const form, startTokens = `{"piece":%d,"of":%d,"of_item_starting":%s,"text":%s}`, 100
	start := protocol.QuoteJSON(pieces(item, startTokens)[0])
	texts := pieces(item, room-startTokens-int64(len(form)))
	for i, text := range texts {
		entries = append(entries, newEntry(place, fmt.Sprintf(form, i+1, len(texts), start, protocol.QuoteJSON(text))))
	}
	return entries
}

// pieces cuts a text between characters, so that each piece fits the tokens when it is quoted as JSON.
func pieces(text string, tokens int64) (all []string) {
	for text != "" {
		end := min(len(text), int(tokens)*protocol.BytesPerToken)
		for {
			for end < len(text) && end > 1 && !utf8.RuneStart(text[end]) {
				end--
			}
			if end == 1 || newEntry(0, protocol.QuoteJSON(text[:end])).tokens <= tokens {
				break
			}
			end = max(end*7/8, 1)
		}
		all, text = append(all, text[:end]), text[end:]
	}
	return all
}

// with fills the large values' placeholders with some of their entries.
func (p *prompt) with(group []entry) string {
	texts := slices.Clone(p.texts)
	for _, place := range p.lists {
		texts[place] = asList(slices.DeleteFunc(slices.Clone(group), func(e entry) bool { return e.place != place }))
	}
	return strings.Join(texts, "")
}

func (p *prompt) withoutLists() string {
	texts := slices.Clone(p.texts)
	for _, place := range p.lists {
		texts[place] = readInParts
	}
	return strings.Join(texts, "")
}

func asList(entries []entry) string {
	lines := make([]string, len(entries))
	for i, e := range entries {
		lines[i] = e.json
	}
	return "[" + strings.Join(lines, ",\n") + "]"
}

// asJSON quotes an answer that is not JSON already, so that no answer can pass for the prompt's own text.
func asJSON(answer string) string {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(answer)) != nil {
		return protocol.QuoteJSON(answer)
	}
	return compact.String()
}
