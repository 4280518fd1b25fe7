package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// funcs are the functions with which templates format values. html/template escapes markup;
// text, line and data also escape the characters that would reorder the text on screen.
var funcs = template.FuncMap{
	"text": text, "line": func(width int, s string) string { return sanitize.Line(s, width) }, "data": data,
	"whole": sanitize.Terminal, "isWebAddress": sanitize.IsWebAddress, "pathEscape": url.PathEscape, "join": strings.Join,
	"number": humanize.Number[int], "tokens": humanize.Number[int64], "count": humanize.Count[int],
	"ago": ago, "span": span, "milliseconds": humanize.Milliseconds, "capital": humanize.Label,
	"note": humanize.Note, "verdict": humanize.Verdict, "readable": protocol.ReadableJSON, "restriction": ticket.Restriction,
	"cost": humanize.Cost, "worstCase": humanize.WorstCase, "worstCaseExplained": humanize.WorstCaseExplained,
	"outcome": humanize.OutcomeOf, "statusCounts": humanize.StatusCounts, "stepError": humanize.StepError,
	"noticeText": noticeText, "errorText": errorText, "startedFrom": startedFrom, "problemText": problemText, "signer": signer,
	"base": humanize.Base, "command": humanize.Command, "changeSize": humanize.ChangeSize,
	"correction": humanize.Correction, "corrections": humanize.Corrections, "savings": humanize.Savings, "awaited": awaited,
	"meter": meter, "share": share, "segments": segments, "pipelineGraph": pipelineGraph,
}

// shownBytes bounds one text on a page. A download has the whole text.
const shownBytes = 64 << 10

func text(s string) string {
	if len(s) > shownBytes {
		s = fmt.Sprintf("%s\n… and %s more", strings.ToValidUTF8(s[:shownBytes], ""), humanize.Count(len(s)-shownBytes, "byte"))
	}
	return sanitize.Terminal(s)
}

// data is text, indented if it is JSON.
func data(s string) string {
	var indented bytes.Buffer
	// The size of indented JSON grows with the square of its depth.
	if len(s) < shownBytes && strings.Count(s, "[")+strings.Count(s, "{") < 500 && json.Indent(&indented, []byte(s), "", "  ") == nil {
		s = indented.String()
	}
	return text(s)
}

func ago(t time.Time) string {
	switch past := time.Since(t); {
	case past < time.Minute:
		return "just now"
	case past < time.Hour:
		return fmt.Sprintf("%d min ago", past/time.Minute)
	case past < 48*time.Hour:
		return fmt.Sprintf("%d h ago", past/time.Hour)
	}
	return t.UTC().Format("2 Jan 2006")
}

// span is the time that work took, or has taken so far.
func span(work protocol.Summary) string {
	if work.EndedAt.IsZero() {
		return time.Since(work.CreatedAt).Abs().Truncate(time.Second).String()
	}
	return humanize.Duration(work.EndedAt.Sub(work.CreatedAt))
}

// segment is a stretch of a bar, in percent.
type segment struct {
	Class        string
	Start, Width float64
}

func percent[N ~int | ~int64](part, whole N) float64 {
	return float64(int(10_000*float64(part)/float64(max(part, whole, 1)))) / 100
}

func share(part, whole protocol.Money) []segment {
	return []segment{{Class: "running", Width: percent(part, whole)}}
}

// meter is a bar of money spent against a limit.
func meter(spent, limit protocol.Money) []segment {
	const nearlyAll = 90
	bar := share(spent, limit)
	if bar[0].Width >= nearlyAll {
		bar[0].Class = "paused"
	}
	return bar
}

func segments(c protocol.Counts) (bar []segment) {
	before := 0
	for _, part := range humanize.Shares(c) {
		bar = append(bar, segment{string(part.Status), percent(before, c.Total), percent(part.Tickets, c.Total)})
		before += part.Tickets
	}
	return bar
}
