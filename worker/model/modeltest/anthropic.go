package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"agentfleet/protocol"
)

const anthropicVersion = "2026-10-21"

type cacheControl struct {
	Type string `json:"type"`
}

type contentBlock struct {
	Type         string        `json:"type"`
	Text         string        `json:"text"`
	Thinking     *string       `json:"thinking"`
	Signature    string        `json:"signature"`
	CacheControl *cacheControl `json:"cache_control"`

	ID    string          `json:"id"`
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`

	ToolUseID string `json:"tool_use_id"`
	Content   string `json:"content"`
	IsError   bool   `json:"is_error"`
}

func checkVersion(header http.Header) error {
	if header.Get("Anthropic-Version") != anthropicVersion {
		return errors.New("the anthropic-version header must be " + anthropicVersion)
	}
	return nil
}

func readMessages(r *Request) error {
	var body struct {
		Model     string         `json:"model"`
		MaxTokens int64          `json:"max_tokens"`
		System    []contentBlock `json:"system"`
		Messages  []struct {
			Role    protocol.MessageRole `json:"role"`
			Content []contentBlock       `json:"content"`
		} `json:"messages"`
		Tools []struct {
			Name        string          `json:"name"`
			Description string          `json:"description"`
			InputSchema json.RawMessage `json:"input_schema"`
		} `json:"tools"`
		ToolChoice struct {
			Type string `json:"type"`
		} `json:"tool_choice"`
		OutputConfig struct {
			Effort string `json:"effort"`
			Format *struct {
				Type   string          `json:"type"`
				Schema json.RawMessage `json:"schema"`
			} `json:"format"`
		} `json:"output_config"`
	}
	if err := decodeStrictly(r.Body, &body); err != nil {
		return err
	}
	if err := checkVersion(r.Header); err != nil {
		return err
	}
	if body.MaxTokens < 1 {
		return errors.New("max_tokens is required")
	}
	r.Model, r.MaxOutputTokens, r.Effort = body.Model, body.MaxTokens, body.OutputConfig.Effort
	r.anyCallName, r.cacheRules = true, anthropicCache
	system, _, err := readBlocks(body.System)
	if err != nil {
		return err
	}
	r.System = system.Text
	for i, block := range body.System {
		if block.CacheControl != nil {
			prefix, _, _ := readBlocks(body.System[:i+1]) // All the blocks have been read once.
			r.SystemMarks = append(r.SystemMarks, len(prefix.Text))
		}
	}
	for _, tool := range body.Tools {
		for name := range gjson.GetBytes(tool.InputSchema, "properties").Map() {
			if !parameterName.MatchString(name) {
				return fmt.Errorf("invalid parameters for tool %s: property keys must match %s", tool.Name, parameterName)
			}
		}
		r.Tools = append(r.Tools, protocol.ToolDefinition{Name: tool.Name, Description: tool.Description, Parameters: tool.InputSchema})
	}
	if err := r.setToolChoice(body.ToolChoice.Type); err != nil {
		return err
	}
	for _, message := range body.Messages {
		if err := r.addMessage(message.Role, message.Content); err != nil {
			return err
		}
	}
	if format := body.OutputConfig.Format; format != nil {
		if format.Type != "json_schema" {
			return errors.New("output_config.format.type must be json_schema")
		}
		r.Schema = format.Schema
		return (&schemaCheck{anthropic: true}).check(r.Schema)
	}
	return nil
}

func (r *Request) addMessage(role protocol.MessageRole, blocks []contentBlock) error {
	if len(blocks) == 0 || role != protocol.RoleUser && role != protocol.RoleAssistant {
		return errors.New("every message needs content, and the role user or assistant")
	}
	marked := blocks[len(blocks)-1].CacheControl != nil
	follows := len(r.Messages) > 0 && len(r.Messages[len(r.Messages)-1].ToolCalls) > 0
	for ; follows && role == protocol.RoleUser && len(blocks) > 0 && blocks[0].Type == "tool_result"; blocks = blocks[1:] {
		result := blocks[0]
		if result.IsError && result.Content == "" {
			return errors.New("a tool_result with is_error needs content")
		}
		r.addTurn(protocol.Message{Role: protocol.RoleTool, CallID: result.ToolUseID, Text: result.Content, IsError: result.IsError}, "")
	}
	turn, signed, err := readBlocks(blocks)
	if signed != "" && signed != r.signature(len(r.Messages)) {
		return fmt.Errorf("message %d: the thinking block's signature belongs to another conversation", len(r.Messages))
	}
	if turn.Role = role; len(blocks) > 0 {
		r.addTurn(turn, signed)
	}
	r.markLast(marked)
	return err
}

func readBlocks(blocks []contentBlock) (turn protocol.Message, signed string, err error) {
	var texts []string
	for _, block := range blocks {
		switch {
		case block.CacheControl != nil && block.CacheControl.Type != "ephemeral":
			return turn, "", errors.New("cache_control.type must be ephemeral")
		case block.Type == "text" && strings.TrimSpace(block.Text) != "":
			texts = append(texts, block.Text)
		case block.Type == "thinking" && block.Thinking != nil && block.Signature != "":
			signed = block.Signature
		case block.Type == "tool_use":
			turn.ToolCalls = append(turn.ToolCalls, protocol.ToolCall{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		case block.Type == "tool_result":
			return turn, "", errors.New("tool_result blocks must open the message right after their tool_use")
		default:
			return turn, "", errors.New("a content block is blank or incomplete")
		}
	}
	turn.Text = strings.Join(texts, "\n\n")
	return turn, signed, nil
}

func writeMessage(r Request, answer Answer) object {
	// Thinking cannot be turned off, so even a turn that says nothing has its block.
	content := []object{{"type": "thinking", "thinking": "", "signature": r.signature(len(r.Messages))}}
	if answer.Text != "" || len(answer.ToolCalls) > 0 {
		// The model may leave a blank text block before a call, though it is refused in a request.
		content = append(content, object{"type": "text", "text": answer.Text})
	}
	stops := map[protocol.Stop]string{protocol.StopEnd: "end_turn", protocol.StopLength: "max_tokens", protocol.StopRefusal: "refusal"}
	for _, call := range answer.ToolCalls {
		block := object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": json.RawMessage(call.Arguments)}
		// Anthropic sends valid JSON for a call that the output limit cut off. A gateway passes on what its model wrote.
		if broken := !json.Valid([]byte(call.Arguments)); broken && answer.Stop == protocol.StopLength {
			block["input"] = object{}
		} else if broken {
			block["input"] = call.Arguments
		}
		content, stops[protocol.StopEnd] = append(content, block), "tool_use"
	}
	return object{
		"id": "msg_" + strconv.Itoa(r.Number), "type": "message", "role": "assistant", "model": r.Model,
		"content": content, "stop_reason": cmp.Or(answer.Reason, stops[answer.Stop]),
		"usage": object{
			"input_tokens": answer.Usage.Input, "output_tokens": answer.Usage.Output,
			"cache_read_input_tokens": answer.Usage.CacheRead, "cache_creation_input_tokens": answer.Usage.CacheWrite,
			"inference_geo": map[bool]string{false: "global", true: "us"}[answer.Usage.Regional],
			"service_tier":  cmp.Or(answer.Usage.Tier, "standard"),
		},
	}
}
