package provider

import (
	"cmp"
	"encoding/json"
	"iter"
	"regexp"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// Open models mark their reasoning and their tool calls in their text. A server that has no parser for
// the model passes the marks on. An answer may also quote the marks, as when a ticket is about such a parser.

// maxMarkBytes bounds what a pattern reads at each bracket, which keeps the search linear.
const maxMarkBytes = 160

var (
	reasoningStart = regexp.MustCompile(`(?i)^(<(\w+:)?(think|thinking|thought|reasoning)>|\[THINK\]|◁think▷|` +
		`<\|channel\|>analysis<\|message\|>|<\|channel>thought)`)
	reasoningEnd = regexp.MustCompile(`(?i)^(</(\w+:)?(think|thinking|thought|reasoning)>|\[/THINK\]|◁/think▷|` +
		`(<\|end\|><\|start\|>assistant)?<\|channel\|>final<\|message\|>|<channel\|>)`)
	// thinkTag is the only mark that chat templates open themselves.
	thinkTag = regexp.MustCompile(`(?i)^</?(\w+:)?think(ing)?>`)

	// toolCallStart is a mark and the first sign of a call after it: JSON, another tag, or a tool's name.
	toolCallStart = regexp.MustCompile(`(?i)^(` +
		`(<[|｜]?(\w+[:｜])?(tool[_▁]?(calls?|use|code)|function_?calls?|python_tag)[\w▁]*[|｜]?>|\[TOOL_(CALLS|REQUEST)\])` +
		`\s*([{\[<]|[\w.-]+(\s*[{<]|[(\[\n])|$)|` +
		`<function=[\w.-]+|<(function|invoke|tool_call|tool_use) name=|<\|channel\|>\w+ to=)`)
	// bareCall starts a reply that is a call with no mark around it, in JSON or in Python. It captures the tool's name.
	bareCall = regexp.MustCompile(`^\[?\s*(?:\{[^\[]*?"(?:name|tool)"\s*:\s*"([\w.-]+)"\s*,\s*"(?:arguments|parameters|args|input)"\s*:|` +
		`([\w.-]+)\((?:\w+=|\{|\)))`)
)

// splitReasoning separates an answer from the reasoning before it. Later marks are part of the answer.
func splitReasoning(text string, ended bool) (answer, reasoning string) {
	answer = text
	for {
		rest := strings.TrimLeft(answer, " \t\r\n\ufeff")
		opening := len(reasoningStart.FindString(head(rest)))
		if opening == 0 {
			break
		}
		rest = rest[opening:]
		start, end := closingMark(rest)
		switch {
		case end > 0:
			answer, reasoning = strings.TrimSpace(rest[end:]), cmp.Or(reasoning, rest[:start])
		case ended && strings.HasPrefix(rest, " "):
			// The tag is the first word of a sentence.
			return answer, reasoning
		default:
			return "", cmp.Or(reasoning, rest)
		}
	}
	if len(answer) == len(text) {
		if start, end := loneClosingMark(text); end > 0 {
			return strings.TrimSpace(text[end:]), text[:start]
		}
	}
	return answer, reasoning
}

// closingMark finds the end of a block that has been opened. It gives zeros if there is none.
func closingMark(text string) (start, end int) {
	for start, end := range marks(text, reasoningEnd) {
		return start, end
	}
	return 0, 0
}

// loneClosingMark finds the end of a block that the chat template opened, so that the reply has only its closing tag.
func loneClosingMark(text string) (start, end int) {
	if !strings.Contains(text, "</") || json.Valid([]byte(text)) {
		return 0, 0
	}
	for start, end := range marksInProse(text, thinkTag) {
		if text[start+1] != '/' {
			break
		}
		// After a word and a space, the tag is part of a sentence.
		before := strings.TrimRight(text[:start], " \t")
		if len(before) == start || before == "" || strings.ContainsAny(before[len(before)-1:], "\n.!?") {
			return start, end
		}
	}
	return 0, 0
}

// holdsToolCall reports whether the model wrote a tool call into its text.
func (p *prompt) holdsToolCall(text string) bool {
	text = strings.TrimSpace(text)
	if len(p.tools) == 0 {
		// With nothing to call, a call in the middle of a text is more likely an example.
		return toolCallStart.MatchString(head(text))
	}
	switch inner := unfenced(text); {
	case toolCallStart.MatchString(head(inner)):
		return true
	case p.isBareCall(inner):
		return !p.isAnswer(inner)
	case json.Valid([]byte(inner)):
		return false
	}
	for at := range marksInProse(text, toolCallStart) {
		// A call has lines of its own or ends the reply. A sentence that quotes a call continues after it.
		if strings.HasSuffix(strings.TrimRight(text[:at], " \t"), "\n") || strings.ContainsAny(text[len(text)-1:], ">}]") {
			return true
		}
	}
	return false
}

// isBareCall reports whether a text is nothing but a call of one of the conversation's tools.
func (p *prompt) isBareCall(text string) bool {
	match := bareCall.FindStringSubmatch(head(text))
	if match == nil || !strings.ContainsAny(text[len(text)-1:], ")}]") {
		return false
	}
	name := match[1] + match[2]
	return slices.ContainsFunc(p.tools, func(tool protocol.ToolDefinition) bool { return name == tool.Name || name == tool.Tool })
}

func head(text string) string { return text[:min(len(text), maxMarkBytes)] }

// unfenced gives the inside of a text that is one fenced block of code, and any other text as it is.
func unfenced(text string) string {
	if strings.HasPrefix(text, "```") && strings.HasSuffix(text, "```") && strings.Count(text, "```") == 2 {
		_, inner, _ := strings.Cut(text[:len(text)-len("```")], "\n")
		return strings.TrimSpace(inner)
	}
	return text
}

// marks yields the start and end of each match, except for matches enclosed in quotation marks or backticks.
func marks(text string, pattern *regexp.Regexp) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start, letter := range text {
			if letter != '<' && letter != '[' && letter != '◁' {
				continue
			}
			end := start + len(pattern.FindString(head(text[start:])))
			quoted := start > 0 && end < len(text) && text[start-1] == text[end] && strings.IndexByte("`'\"", text[end]) >= 0
			if end > start && !quoted && !yield(start, end) {
				return
			}
		}
	}
}

// code is Markdown's fenced blocks, inline code and quoted lines.
var code = regexp.MustCompile("(?s:```.*?```)|(?s:~~~.*?~~~)|`[^`\n]+`|(?m:^>.*)")

// marksInProse also leaves out the matches inside code.
func marksInProse(text string, pattern *regexp.Regexp) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		var spans [][]int
		searched := false
		for start, end := range marks(text, pattern) {
			// Finding the code is slow, and nearly every reply has no mark.
			if !searched {
				spans, searched = code.FindAllStringIndex(text, -1), true
			}
			for len(spans) > 0 && spans[0][1] <= start {
				spans = spans[1:]
			}
			if (len(spans) == 0 || start < spans[0][0]) && !yield(start, end) {
				return
			}
		}
	}
}
