package modeltest

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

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
}

func readMessages(r *Request) error {
	var body struct {
		Model     string         `json:"model"`
		MaxTokens int64          `json:"max_tokens"`
		System    []contentBlock `json:"system"`
		Messages  []struct {
			Role    protocol.Role  `json:"role"`
			Content []contentBlock `json:"content"`
		} `json:"messages"`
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
	if r.Header.Get("Anthropic-Version") != anthropicVersion {
		return errors.New("the anthropic-version header must be " + anthropicVersion)
	}
	if body.MaxTokens < 1 {
		return errors.New("max_tokens is required")
	}
	r.Model, r.MaxOutputTokens, r.Effort = body.Model, body.MaxTokens, body.OutputConfig.Effort
	var err error
	if r.System, _, err = readBlocks(body.System); err != nil {
		return err
	}
	for _, message := range body.Messages {
		text, signed, err := readBlocks(message.Content)
		if err != nil {
			return err
		}
		if len(message.Content) == 0 {
			return errors.New("every message needs content")
		}
		r.addTurn(message.Role, text, signed)
	}
	if format := body.OutputConfig.Format; format != nil {
		if format.Type != "json_schema" {
			return errors.New("output_config.format.type must be json_schema")
		}
		r.Schema = format.Schema
		return checkSchema(r.Schema, r.Kind)
	}
	return nil
}

func readBlocks(blocks []contentBlock) (text, signed string, err error) {
	var texts []string
	for _, block := range blocks {
		switch {
		case block.CacheControl != nil && block.CacheControl.Type != "ephemeral":
			return "", "", errors.New("cache_control.type must be ephemeral")
		case block.Type == "text" && strings.TrimSpace(block.Text) != "":
			texts = append(texts, block.Text)
		case block.Type == "thinking" && block.Thinking != nil && block.Signature != "":
			signed = block.Signature
		default:
			return "", "", errors.New("a content block is blank or incomplete")
		}
	}
	return strings.Join(texts, "\n\n"), signed, nil
}

func writeMessage(r Request, answer Answer) object {
	content := []object{}
	if answer.Text != "" {
		content = append(content,
			object{"type": "thinking", "thinking": "", "signature": signature(r.System, r.Messages)},
			object{"type": "text", "text": answer.Text})
	}
	stops := map[protocol.Stop]string{protocol.StopEnd: "end_turn", protocol.StopLength: "max_tokens", protocol.StopRefusal: "refusal"}
	return object{
		"id": "msg_" + strconv.Itoa(r.Number), "type": "message", "role": "assistant", "model": r.Model,
		"content": content, "stop_reason": stops[answer.Stop],
		"usage": object{
			"input_tokens": answer.Usage.Input, "output_tokens": answer.Usage.Output,
			"cache_read_input_tokens": answer.Usage.CacheRead, "cache_creation_input_tokens": answer.Usage.CacheWrite,
		},
	}
}
