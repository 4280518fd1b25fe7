package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"agentfleet/protocol"
)

const minResponseTokens = 16

type namedSchema struct {
	Name   string          `json:"name"`
	Strict bool            `json:"strict"`
	Schema json.RawMessage `json:"schema"`
}

func (r *Request) setSchema(formatType string, named namedSchema, rules *schemaCheck) error {
	if formatType != "json_schema" || named.Name == "" || !named.Strict {
		return errors.New("the format must be a named, strict json_schema")
	}
	r.Schema = named.Schema
	return rules.check(r.Schema)
}

func (r *Request) setTier(tier string) error {
	switch tier {
	case "flex":
		r.Tier = protocol.TierFlex
	case "", "default":
	default:
		return errors.New("service_tier must be default or flex, or the call may cost more than the listed price")
	}
	return nil
}

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

func (f function) definition() protocol.ToolDefinition {
	return protocol.ToolDefinition{Name: f.Name, Description: f.Description, Parameters: f.Parameters}
}

// addResult takes the prefix "Error: " as a failure, since these protocols have no flag.
func (r *Request) addResult(id, output string) {
	text, failed := strings.CutPrefix(output, "Error: ")
	r.addTurn(protocol.Message{Role: protocol.RoleTool, CallID: id, Text: text, IsError: failed}, "")
}

type inputItem struct {
	Type             string               `json:"type"`
	ID               string               `json:"id"`
	Role             protocol.MessageRole `json:"role"`
	Status           string               `json:"status"`
	Phase            string               `json:"phase"`
	Content          json.RawMessage      `json:"content"`
	Summary          []json.RawMessage    `json:"summary"`
	EncryptedContent string               `json:"encrypted_content"`
	CallID           string               `json:"call_id"`
	Name             string               `json:"name"`
	Arguments        string               `json:"arguments"`
	Output           json.RawMessage      `json:"output"`
}

type cacheMode struct {
	Mode string `json:"mode"`
}

// readContent takes a string or a list of parts, and gives the offsets in the text at which there are breakpoints.
func readContent(content json.RawMessage) (text string, marks []int, err error) {
	if json.Unmarshal(content, &text) == nil {
		return text, nil, nil
	}
	var parts []struct {
		Type       string     `json:"type"`
		Text       string     `json:"text"`
		Breakpoint *cacheMode `json:"prompt_cache_breakpoint"`
	}
	if err := json.Unmarshal(content, &parts); err != nil {
		return "", nil, errors.New("content must be a string or a list of parts")
	}
	for _, part := range parts {
		if text += part.Text; part.Breakpoint == nil {
			continue
		}
		if part.Type != "input_text" || part.Breakpoint.Mode != "explicit" {
			return "", nil, errors.New("a prompt_cache_breakpoint needs the mode explicit, and a part of the type input_text")
		}
		marks = append(marks, len(text))
	}
	return text, marks, nil
}

func readResponses(r *Request) error {
	var body struct {
		Model           string      `json:"model"`
		Instructions    string      `json:"instructions"`
		Input           []inputItem `json:"input"`
		MaxOutputTokens int64       `json:"max_output_tokens"`
		Store           *bool       `json:"store"`
		ServiceTier     string      `json:"service_tier"`
		Tools           []struct {
			Type   string `json:"type"`
			Strict *bool  `json:"strict"`
			function
		} `json:"tools"`
		ToolChoice         string     `json:"tool_choice"`
		PromptCacheOptions *cacheMode `json:"prompt_cache_options"`
		Reasoning          struct {
			Effort string `json:"effort"`
		} `json:"reasoning"`
		Text struct {
			Format *struct {
				Type string `json:"type"`
				namedSchema
			} `json:"format"`
		} `json:"text"`
	}
	if err := decodeStrictly(r.Body, &body); err != nil {
		return err
	}
	if body.Store == nil || *body.Store {
		return errors.New("store must be false, or the provider keeps the conversation")
	}
	if body.MaxOutputTokens < minResponseTokens {
		return errors.New("max_output_tokens must be at least 16")
	}
	r.Model, r.System, r.MaxOutputTokens, r.Effort = body.Model, body.Instructions, body.MaxOutputTokens, body.Reasoning.Effort
	r.cacheRules = implicitCache
	if options := body.PromptCacheOptions; options != nil && options.Mode == "explicit" {
		r.cacheRules = explicitCache
	}
	r.cacheRules.skipsSystem = body.Instructions != ""
	for _, tool := range body.Tools {
		if tool.Type != "function" || tool.Strict == nil || *tool.Strict {
			return errors.New("a tool must be a function with strict set to false, or its optional parameters become required")
		}
		r.Tools = append(r.Tools, tool.definition())
	}
	if err := cmp.Or(r.setTier(body.ServiceTier), r.setToolChoice(body.ToolChoice), r.addItems(body.Input)); err != nil {
		return err
	}
	if format := body.Text.Format; format != nil {
		return r.setSchema(format.Type, format.namedSchema, &schemaCheck{})
	}
	return nil
}

func (r *Request) addItems(items []inputItem) error {
	reasoning := ""
	for _, item := range items {
		var err error
		switch {
		case item.Type == "reasoning" && (item.EncryptedContent == "" || item.Summary == nil):
			return errors.New("a reasoning item needs its summary and encrypted_content")
		case item.Type == "reasoning":
			reasoning = item.EncryptedContent
			continue
		case reasoning != "" && item.ID == "":
			return errors.New("a reasoning item must come back with the item that followed it")
		case item.Type == "function_call_output":
			err = r.addResultItem(item)
		case item.Type == "function_call":
			if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role != protocol.RoleAssistant {
				r.addTurn(protocol.Message{Role: protocol.RoleAssistant}, reasoning)
			}
			turn := &r.Messages[len(r.Messages)-1]
			turn.ToolCalls = append(turn.ToolCalls, protocol.ToolCall{ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
		default:
			err = r.addMessageItem(item, reasoning)
		}
		if reasoning = ""; err != nil {
			return err
		}
	}
	return nil
}

func (r *Request) addMessageItem(item inputItem, reasoning string) error {
	if item.ID != "" && (reasoning == "" || item.Phase == "") {
		return errors.New("a reasoning item and its message, with its phase, must come back together")
	}
	text, marks, err := readContent(item.Content)
	if item.Role == "developer" && len(r.Messages) == 0 && r.System == "" {
		r.System, r.SystemMarks = text, marks
		return err
	}
	r.addTurn(protocol.Message{Role: item.Role, Text: text}, reasoning)
	r.markLast(len(marks) > 0)
	return err
}

func (r *Request) addResultItem(item inputItem) error {
	text, marks, err := readContent(item.Output)
	r.addResult(item.CallID, text)
	r.markLast(len(marks) > 0)
	return err
}

func writeResponse(r Request, answer Answer) object {
	number := strconv.Itoa(r.Number)
	part, phase := object{"type": "output_text", "text": answer.Text, "annotations": []object{}}, "final_answer"
	if answer.Stop == protocol.StopRefusal {
		part = object{"type": "refusal", "refusal": answer.Text}
	}
	if len(answer.ToolCalls) > 0 {
		phase = "commentary"
	}
	output := []object{{"type": "reasoning", "id": "rs_" + number, "summary": []object{}, "encrypted_content": r.signature(len(r.Messages))}}
	if answer.Text != "" || answer.Stop == protocol.StopRefusal {
		output = append(output, object{"type": "message", "id": "msg_" + number, "role": "assistant", "status": "completed", "phase": phase, "content": []object{part}})
	}
	for i, call := range answer.ToolCalls {
		output = append(output, object{
			"type": "function_call", "id": "fc_" + number + "_" + strconv.Itoa(i), "status": "completed",
			"call_id": call.ID, "name": call.Name, "arguments": call.Arguments,
		})
	}
	reply := object{
		"id": "resp_" + number, "object": "response", "model": r.Model, "status": "completed", "error": nil,
		"output": output, "usage": openAIUsage(answer.Usage, "input_tokens", "output_tokens"), "service_tier": cmp.Or(answer.Usage.Tier, "default"),
	}
	if answer.Stop == protocol.StopLength {
		reply["status"], reply["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	if answer.Reason != "" {
		reply["status"] = answer.Reason
	}
	return reply
}

// openAIUsage counts cached tokens inside the input, and reasoning inside the output.
func openAIUsage(usage protocol.Usage, input, output string) object {
	return object{
		input: usage.Prompt(), input + "_details": object{"cached_tokens": usage.CacheRead, "cache_write_tokens": usage.CacheWrite},
		output: usage.Output, output + "_details": object{"reasoning_tokens": usage.Output / 2},
		"total_tokens": usage.Total(),
	}
}
