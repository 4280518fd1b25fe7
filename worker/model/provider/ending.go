package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"agentfleet/internal/language/schema"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// generation is a reply as an adapter read it, before its ending has been classed. An adapter sets the
// message's Stop only for a refusal that the stop reason does not show.
type generation struct {
	model.Reply
	// stopReason is the provider's own word, and is empty if it gave none.
	stopReason string
	// reasoning is what the provider sent as reasoning in plain text, apart from the answer.
	reasoning string
}

// stops has the stop reasons of all three protocols in lower case. Compatible servers and gateways pass
// on their engine's or their upstream's spelling, in any of the protocols.
var stops = func() map[string]protocol.Stop {
	stops := map[string]protocol.Stop{}
	for stop, reasons := range map[protocol.Stop]string{
		protocol.StopEnd: `stop end end_turn endturn eos eos_token eot end_of_turn end_of_text stop_sequence stop_word
			complete completed finished normal finish_reason_stop`,
		protocol.StopLength: `length max_tokens max_output_tokens max_completion_tokens max_length token_limit
			model_length model_context_window_exceeded`,
		protocol.StopRefusal: `refusal content_filter content_filtered guardrail_intervened sensitive safety recitation
			blocklist prohibited_content spii`,
		// These reasons announce tool calls, so they are a good ending only if the turn has tool calls.
		protocol.StopBadCall:   `tool_calls tool_call tool_use function_call`,
		protocol.StopBadSchema: `schema_enforcement_failed`,
	} {
		for reason := range strings.FieldsSeq(reasons) {
			stops[reason] = stop
		}
	}
	return stops
}()

// failedGenerations say that the provider could not parse what the model wrote. Groq sends them as error codes,
// and Gemini and Bedrock as stop reasons.
var failedGenerations = []struct {
	code string
	stop protocol.Stop
}{
	{"tool_use_failed", protocol.StopBadCall},
	{"output_parse_failed", protocol.StopBadCall},
	{"malformed_function_call", protocol.StopBadCall},
	{"malformed_tool_use", protocol.StopBadCall},
	{"json_validate_failed", protocol.StopBadSchema},
}

// failedGeneration gives a turn for an error in failedGenerations, and nil for any other error. The model has
// run, so the call may have been billed although the error reports no usage.
func (x *exchange) failedGeneration() *generation {
	if x.refusal == nil || x.refusal.status != http.StatusBadRequest {
		return nil
	}
	for _, failed := range failedGenerations {
		// A gateway moves the code into its own message.
		if x.refusal.hasCode(failed.code) || strings.Contains(x.refusal.message, failed.code) {
			g := &generation{stopReason: failed.code}
			g.Message.StopDetail = failed.code + ": " + x.refusal.message
			return g
		}
	}
	return nil
}

// conclude takes the reasoning out of the turn's text, and decides how the turn ended.
func (g *generation) conclude(p *prompt) {
	turn := &g.Message
	turn.Stop = cmp.Or(turn.Stop, g.stop(p))
	answer, thought := splitReasoning(turn.Text, turn.Stop == protocol.StopEnd)
	turn.Text, g.reasoning = answer, strings.TrimSpace(g.reasoning+thought)
	switch turn.Stop {
	case protocol.StopEnd, protocol.StopLength:
		if len(turn.ToolCalls) == 0 {
			g.inspectAnswer(p)
		}
		if turn.Stop == protocol.StopLength {
			turn.StopDetail = p.windowCause(g.stopReason)
		}
	case protocol.StopRefusal:
		if stops[strings.ToLower(g.stopReason)] == protocol.StopRefusal && g.stopReason != "refusal" {
			turn.StopDetail = cmp.Or(turn.StopDetail, g.stopReason)
		}
	default:
		// The calls of a turn that went wrong may be incomplete, so they are never run.
		turn.ToolCalls = nil
		if g.stopReason == "" {
			turn.StopDetail = "it has no stop reason, and ends in mid-sentence"
		}
		turn.StopDetail = cmp.Or(turn.StopDetail, fmt.Sprintf("stop reason %.60q", g.stopReason))
	}
}

func (g *generation) stop(p *prompt) protocol.Stop {
	reason, calls := strings.ToLower(strings.TrimSpace(g.stopReason)), len(g.Message.ToolCalls) > 0
	for _, failed := range failedGenerations {
		if reason == failed.code {
			return failed.stop
		}
	}
	switch stop := stops[reason]; {
	case stop == protocol.StopBadCall && (calls || p.isAnswer(g.Message.Text)):
		return protocol.StopEnd
	case reason != "":
		return cmp.Or(stop, protocol.StopAborted)
	// Some servers never give a reason, and a gateway gives none when its upstream disconnects. Only the
	// reply's length and text show which case this is.
	case g.Usage.Output >= p.maxOutput:
		return protocol.StopLength
	case !calls && endsInMidSentence(g.Message.Text):
		return protocol.StopAborted
	default:
		return protocol.StopEnd
	}
}

// endsInMidSentence is false for a last line of one word, which is how a classifier answers.
func endsInMidSentence(text string) bool {
	text = strings.TrimSpace(text)
	last, _ := utf8.DecodeLastRuneInString(text)
	lastLine := text[strings.LastIndexByte(text, '\n')+1:]
	return strings.Contains(lastLine, " ") && (unicode.IsLetter(last) || unicode.IsDigit(last) || strings.ContainsRune(",;:-(", last))
}

// inspectAnswer checks a turn without tool calls for a call written as text, or an answer inside the reasoning.
func (g *generation) inspectAnswer(p *prompt) {
	turn := &g.Message
	misplaced := turn.Stop == protocol.StopEnd && turn.IsBlank() && g.reasoning != ""
	switch {
	case misplaced && p.isAnswer(g.reasoning):
		// A server that enforces a schema from the first token leaves the model no way to end its reasoning.
		turn.Text = g.reasoning
	case misplaced && p.holdsToolCall(g.reasoning):
		turn.Stop, turn.StopDetail = protocol.StopBadCall, "it was written as text, inside the reasoning"
	case misplaced:
		turn.StopDetail = "all its text is reasoning, in reasoning_content or a think block"
	case p.holdsToolCall(turn.Text):
		turn.Stop, turn.StopDetail = protocol.StopBadCall, "it was written as text"
	}
}

// isAnswer is true only for a text that is one JSON value and fits the schema. JSON within prose may be a draft.
func (p *prompt) isAnswer(text string) bool {
	if len(p.schema) == 0 || !json.Valid([]byte(unfenced(text))) {
		return false
	}
	_, err := schema.Read(p.schema, text)
	return err == nil
}
