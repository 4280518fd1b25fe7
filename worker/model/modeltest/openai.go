package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"strconv"

	"agentfleet/protocol"
)

const minResponseTokens = 16

type namedSchema struct {
	Name   string          `json:"name"`
	Strict bool            `json:"strict"`
	Schema json.RawMessage `json:"schema"`
}

func (r *Request) setSchema(formatType string, named namedSchema) error {
	if formatType != "json_schema" || named.Name == "" || !named.Strict {
		return errors.New("the format must be a named, strict json_schema")
	}
	r.Schema = named.Schema
	return checkSchema(r.Schema, r.Kind)
}

type inputItem struct {
	Type             string            `json:"type"`
	ID               string            `json:"id"`
	Role             protocol.Role     `json:"role"`
	Status           string            `json:"status"`
	Phase            string            `json:"phase"`
	Content          json.RawMessage   `json:"content"`
	Summary          []json.RawMessage `json:"summary"`
	EncryptedContent string            `json:"encrypted_content"`
}

func readResponses(r *Request) error {
	var body struct {
		Model           string      `json:"model"`
		Instructions    string      `json:"instructions"`
		Input           []inputItem `json:"input"`
		MaxOutputTokens int64       `json:"max_output_tokens"`
		Store           *bool       `json:"store"`
		ServiceTier     string      `json:"service_tier"`
		Reasoning       struct {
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
	if err := r.addItems(body.Input); err != nil {
		return err
	}
	if format := body.Text.Format; format != nil {
		return r.setSchema(format.Type, format.namedSchema)
	}
	return nil
}

func (r *Request) addItems(items []inputItem) error {
	reasoning := ""
	for _, item := range items {
		if item.Type == "reasoning" {
			if reasoning = item.EncryptedContent; reasoning == "" || item.Summary == nil {
				return errors.New("a reasoning item needs its summary and encrypted_content")
			}
			continue
		}
		if (item.ID != "") != (reasoning != "") || (item.ID != "" && item.Phase == "") {
			return errors.New("a reasoning item and its message, with its phase, must come back together")
		}
		var text string
		if json.Unmarshal(item.Content, &text) != nil {
			var parts []struct {
				Text string `json:"text"`
			}
			if err := json.Unmarshal(item.Content, &parts); err != nil {
				return errors.New("content must be a string or a list of parts")
			}
			for _, part := range parts {
				text += part.Text
			}
		}
		r.addTurn(item.Role, text, reasoning)
		reasoning = ""
	}
	return nil
}

func writeResponse(r Request, answer Answer) object {
	number := strconv.Itoa(r.Number)
	part := object{"type": "output_text", "text": answer.Text, "annotations": []object{}}
	if answer.Stop == protocol.StopRefusal {
		part = object{"type": "refusal", "refusal": answer.Text}
	}
	reply := object{
		"id": "resp_" + number, "object": "response", "model": r.Model, "status": "completed", "error": nil,
		"output": []object{
			{"type": "reasoning", "id": "rs_" + number, "summary": []object{}, "encrypted_content": signature(r.System, r.Messages)},
			{"type": "message", "id": "msg_" + number, "role": "assistant", "status": "completed", "phase": "final_answer", "content": []object{part}},
		},
		"usage": openAIUsage(answer.Usage, "input_tokens", "output_tokens"),
	}
	if answer.Stop == protocol.StopLength {
		reply["status"], reply["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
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

func readChat(r *Request) error {
	var body struct {
		Model    string `json:"model"`
		Messages []struct {
			Role         protocol.Role `json:"role"`
			Content      string        `json:"content"`
			ExtraContent struct {
				Signature string `json:"signature"`
			} `json:"extra_content"`
		} `json:"messages"`
		MaxTokens           int64  `json:"max_tokens"`
		MaxCompletionTokens int64  `json:"max_completion_tokens"`
		ReasoningEffort     string `json:"reasoning_effort"`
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
	for i, message := range body.Messages {
		// Many chat templates take one system message, and only at the start.
		if i == 0 && message.Role == protocol.RoleSystem {
			r.System = message.Content
		} else {
			r.addTurn(message.Role, message.Content, message.ExtraContent.Signature)
		}
	}
	if format := body.ResponseFormat; format != nil {
		return r.setSchema(format.Type, format.JSONSchema)
	}
	return nil
}

func writeChat(r Request, answer Answer) object {
	stops := map[protocol.Stop]string{protocol.StopEnd: "stop", protocol.StopLength: "length", protocol.StopRefusal: "content_filter"}
	message := object{"role": "assistant", "content": answer.Text, "extra_content": object{"signature": signature(r.System, r.Messages)}}
	return object{
		"id": "chatcmpl-" + strconv.Itoa(r.Number), "object": "chat.completion", "model": r.Model,
		"choices": []object{{"index": 0, "message": message, "finish_reason": stops[answer.Stop]}},
		"usage":   openAIUsage(answer.Usage, "prompt_tokens", "completion_tokens"),
	}
}
