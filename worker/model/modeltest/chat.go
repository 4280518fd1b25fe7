package modeltest

import (
	"cmp"
	"errors"
	"strconv"

	"agentfleet/protocol"
)

// extraContent stands for what vendors add to a turn and want back, such as Gemini's thought signatures.
type extraContent struct {
	Signature string `json:"signature"`
}

type chatMessage struct {
	Role         protocol.MessageRole `json:"role"`
	Content      string               `json:"content"`
	ExtraContent extraContent         `json:"extra_content"`
	ToolCallID   string               `json:"tool_call_id"`
	ToolCalls    []struct {
		ID       string `json:"id"`
		Type     string `json:"type"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
		ExtraContent extraContent `json:"extra_content"`
	} `json:"tool_calls"`
}

// readChat accepts no tool_choice, since Ollama has none.
func readChat(r *Request) error {
	var body struct {
		Model    string        `json:"model"`
		Messages []chatMessage `json:"messages"`
		Tools    []struct {
			Type     string   `json:"type"`
			Function function `json:"function"`
		} `json:"tools"`
		MaxTokens           int64  `json:"max_tokens"`
		MaxCompletionTokens int64  `json:"max_completion_tokens"`
		ReasoningEffort     string `json:"reasoning_effort"`
		ServiceTier         string `json:"service_tier"`
		ResponseFormat      *struct {
			Type       string      `json:"type"`
			JSONSchema namedSchema `json:"json_schema"`
		} `json:"response_format"`
	}
	if err := decodeStrictly(r.Body, &body); err != nil {
		return err
	}
	if (body.MaxTokens > 0) == (body.MaxCompletionTokens > 0) {
		return errors.New("exactly one of max_tokens and max_completion_tokens is needed")
	}
	r.Model, r.MaxOutputTokens, r.Effort = body.Model, cmp.Or(body.MaxTokens, body.MaxCompletionTokens), body.ReasoningEffort
	if err := r.setTier(body.ServiceTier); err != nil {
		return err
	}
	r.reservedTokens = r.MaxOutputTokens
	for _, tool := range body.Tools {
		if tool.Type != "function" {
			return errors.New("a tool must be a function")
		}
		r.Tools = append(r.Tools, tool.Function.definition())
	}
	for i, message := range body.Messages {
		// Many chat templates take one system message, and only at the start.
		if i == 0 && message.Role == protocol.RoleSystem {
			r.System = message.Content
		} else if err := r.addChatMessage(message); err != nil {
			return err
		}
	}
	if format := body.ResponseFormat; format != nil {
		r.dropsCalls = true
		return r.setSchema(format.Type, format.JSONSchema, &schemaCheck{compatible: true})
	}
	return nil
}

func (r *Request) addChatMessage(message chatMessage) error {
	switch {
	case message.Role == protocol.RoleTool:
		r.addResult(message.ToolCallID, message.Content)
		return nil
	case len(message.ToolCalls) == 0 && (message.ToolCalls != nil || message.Content == ""):
		return errors.New("a message needs content or tool_calls, and tool_calls may not be an empty list")
	}
	turn := protocol.Message{Role: message.Role, Text: message.Content}
	for _, call := range message.ToolCalls {
		if call.Type != "function" || call.ExtraContent != message.ExtraContent {
			return errors.New("a tool call must come back as a function, with its signature")
		}
		turn.ToolCalls = append(turn.ToolCalls, protocol.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
	}
	r.addTurn(turn, message.ExtraContent.Signature)
	return nil
}

func writeChat(r Request, answer Answer) object {
	stops := map[protocol.Stop]string{protocol.StopEnd: "stop", protocol.StopLength: "length", protocol.StopRefusal: "content_filter"}
	extra, calls := extraContent{Signature: r.signature(len(r.Messages))}, []object{}
	for _, call := range answer.ToolCalls {
		calls = append(calls, object{
			"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}, "extra_content": extra,
		})
		stops[protocol.StopEnd] = "tool_calls"
	}
	// vLLM sends an empty list of calls, which OpenAI refuses in a request.
	message := object{"role": "assistant", "content": nil, "tool_calls": calls, "extra_content": extra}
	if answer.Text != "" {
		message["content"] = answer.Text
	}
	return object{
		"id": "chatcmpl-" + strconv.Itoa(r.Number), "object": "chat.completion", "model": r.Model,
		"choices": []object{{"index": 0, "message": message, "finish_reason": cmp.Or(answer.Reason, stops[answer.Stop])}},
		"usage":   openAIUsage(answer.Usage, "prompt_tokens", "completion_tokens"), "service_tier": cmp.Or(answer.Usage.Tier, "default"),
	}
}
