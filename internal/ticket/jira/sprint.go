package jira

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"agentfleet/internal/ticket"
)

type sprint struct {
	Name          string          `json:"name"`
	State         string          `json:"state"`
	BoardID       json.RawMessage `json:"boardId"`
	OriginBoardID json.RawMessage `json:"originBoardId"`
	RapidViewID   json.RawMessage `json:"rapidViewId"`
}

// sprintsIn recognises the sprint field by its shape, because the id differs between sites and the name is translated.
func sprintsIn(fieldName string, raw json.RawMessage) (sprints []sprint) {
	named := strings.EqualFold(fieldName, "sprint")
	if !named && !bytes.Contains(raw, []byte("state")) && !bytes.Contains(raw, []byte("oardId")) {
		return nil
	}
	for _, item := range ticket.Items(raw) {
		var text string
		var s sprint
		switch {
		case json.Unmarshal(item, &text) == nil && greenhopper.MatchString(text):
			s = parseGreenhopper(text)
		case text != "" && named:
			s.Name = text
		case json.Unmarshal(item, &s) != nil || !named && !s.looksLikeSprint():
			return nil
		}
		if s.Name = strings.TrimSpace(s.Name); s.Name != "" {
			sprints = append(sprints, s)
		}
	}
	return sprints
}

// stateOrder orders sprints from past to future, and is zero for a state that no sprint has.
func (s sprint) stateOrder() int {
	return slices.Index([]string{"closed", "active", "future"}, strings.ToLower(s.State)) + 1
}

func (s sprint) looksLikeSprint() bool {
	return s.stateOrder() > 0 || s.BoardID != nil || s.OriginBoardID != nil || s.RapidViewID != nil
}

var (
	greenhopper    = regexp.MustCompile(`(?s)^com\.atlassian\.greenhopper\.service\.sprint\.Sprint@\w+\[(.*)\]$`)
	greenhopperKey = regexp.MustCompile(`,(id|rapidViewId|state|name|goal|startDate|endDate|completeDate|activatedDate|sequence` +
		`|autoStartStop|synced|incompleteIssuesDestinationId|remoteLinks|linkedPagesUrl)=`)
	// greenhopperValue is what follows a key that is not free text.
	greenhopperValue = regexp.MustCompile(`^(?:<null>|-?\d[\dT:.+Z-]*|true|false|CLOSED|ACTIVE|FUTURE|\[.*\])?(?:,\w+=|$)`)
)

// parseGreenhopper reads a sprint as Java's toString prints it. The text has no escaping and its keys vary in order,
// so the name ends at the next known key that has a value of the right kind.
func parseGreenhopper(text string) (s sprint) {
	pairs := "," + greenhopper.FindStringSubmatch(text)[1]
	keys := slices.DeleteFunc(greenhopperKey.FindAllStringSubmatchIndex(pairs, maxGreenhopperKeys), func(at []int) bool {
		key := pairs[at[2]:at[3]]
		return key != "name" && key != "goal" && key != "linkedPagesUrl" && !greenhopperValue.MatchString(pairs[at[1]:])
	})
	// Keys come in Jira's order, with the goal after the name, or in the alphabet's, with the goal before it.
	alphabetical := !strings.HasPrefix(pairs, ",id=")
	for i, at := range keys {
		end := len(pairs)
		if i+1 < len(keys) {
			end = keys[i+1][0]
		}
		switch key, value := pairs[at[2]:at[3]], pairs[at[1]:end]; {
		case key == "name" && (s.Name == "" || alphabetical):
			s.Name = value
		case key == "state" && (s.State == "" || alphabetical):
			s.State = value
		}
	}
	return s
}

// maxGreenhopperKeys bounds the work on malicious input. A real sprint has far fewer keys.
const maxGreenhopperKeys = 64

// sprintNames lists each sprint once, the closed ones first. The agile API gives one sprint in two fields.
func sprintNames(sprints []sprint) (names []string) {
	slices.SortStableFunc(sprints, func(a, b sprint) int { return cmp.Compare(a.stateOrder(), b.stateOrder()) })
	for _, s := range sprints {
		names = append(names, s.Name)
	}
	return ticket.Distinct(names)
}
