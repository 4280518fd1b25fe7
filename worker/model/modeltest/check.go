package modeltest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"agentfleet/protocol"
)

// decodeStrictly refuses any field that the type lacks, as the vendors do with temperature and the like.
func decodeStrictly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// signature binds a model's turn to all that came before it: the system prompt, the tools and as many
// messages as are given.
func (r *Request) signature(messages int) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q%q", r.System, r.Tools)
	for _, message := range r.Messages[:messages] {
		identify(hash, message)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// identify writes all that sets a message apart from another.
func identify(hash io.Writer, message protocol.Message) {
	fmt.Fprintf(hash, "%s%q%q%q%t%s", message.Role, message.Text, message.ToolCalls, message.CallID, message.IsError, message.Raw)
}

func (r *Request) addTurn(turn protocol.Message, signed string) {
	if signed != "" {
		turn.Raw = json.RawMessage(strconv.Quote(signed))
	}
	r.Messages = append(r.Messages, turn)
}

func checkConversation(r *Request) error {
	switch {
	case r.Model == "":
		return errors.New("model is required")
	case len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role == protocol.RoleAssistant:
		return errors.New("the conversation must end with a user message")
	case len(r.SystemMarks)+len(r.CacheMarks) > mostCacheMarks:
		return fmt.Errorf("at most %d blocks may be marked for the cache", mostCacheMarks)
	}
	for i, message := range r.Messages {
		if message.Role != protocol.RoleUser && message.Role != protocol.RoleAssistant && message.Role != protocol.RoleTool {
			return fmt.Errorf("message %d: unexpected role %q", i, message.Role)
		}
	}
	return cmp.Or(checkTools(r), checkCalls(r))
}

// subset has the keywords that at least one vendor enforces.
type subset struct {
	Type                 string             `json:"type"`
	Description          string             `json:"description"`
	Enum                 []json.RawMessage  `json:"enum"`
	AnyOf                []*subset          `json:"anyOf"`
	Properties           map[string]*subset `json:"properties"`
	Required             []string           `json:"required"`
	AdditionalProperties *bool              `json:"additionalProperties"`
	Items                *subset            `json:"items"`
	Pattern              string             `json:"pattern"`
	Format               string             `json:"format"`
	Minimum              json.Number        `json:"minimum"`
	Maximum              json.Number        `json:"maximum"`
	MinLength            json.Number        `json:"minLength"`
	MaxLength            json.Number        `json:"maxLength"`
	MinItems             int                `json:"minItems"`
	MaxItems             *int               `json:"maxItems"`
}

func (c *schemaCheck) check(raw json.RawMessage) error {
	var root subset
	if err := decodeStrictly(raw, &root); err != nil {
		return fmt.Errorf("invalid schema: %w", err)
	}
	if root.Type != "object" {
		return errors.New("invalid schema: the root must be an object")
	}
	c.visit(&root, 0)
	c.require(!c.anthropic || (c.optional <= 24 && c.unions <= 16), "too many optional or union-typed parameters")
	c.require(c.anthropic || c.optional == 0, "every property must be required")
	c.require(c.anthropic || c.enumValues <= 1000, "too many enum values")
	return c.err
}

// schemaCheck applies OpenAI's strict mode by default. A compatible request gets the same rules, as behind a gateway,
// but may limit the length of strings.
type schemaCheck struct {
	anthropic, compatible        bool
	optional, unions, enumValues int
	err                          error
}

func (c *schemaCheck) require(holds bool, otherwise string) {
	if !holds && c.err == nil {
		c.err = errors.New("invalid schema: " + otherwise)
	}
}

func (c *schemaCheck) visit(s *subset, depth int) {
	formats := strings.Fields("date-time time date duration email hostname ipv4 ipv6 uuid")
	c.require((s.Type == "") != (s.AnyOf == nil), "exactly one of type and anyOf is needed")
	c.require(s.Type != "object" || (s.AdditionalProperties != nil && !*s.AdditionalProperties), "additionalProperties must be false")
	c.require(s.Type != "array" || s.Items != nil, "an array needs items")
	c.require(s.Format == "" || slices.Contains(formats, s.Format), "unsupported format")
	c.require(c.anthropic || depth <= 10, "too many levels")
	c.require(!c.anthropic || (s.Minimum == "" && s.Maximum == "" && s.MaxItems == nil && s.MinItems <= 1), "unsupported bound")
	c.require(c.compatible || (s.MinLength == "" && s.MaxLength == ""), "unsupported length")
	for _, name := range s.Required {
		c.require(s.Properties[name] != nil, "a required property is not defined")
	}
	c.optional += len(s.Properties) - len(s.Required)
	c.enumValues += len(s.Enum)
	if s.AnyOf != nil {
		c.unions++
	}
	for _, branch := range s.AnyOf {
		c.visit(branch, depth)
	}
	for _, inner := range s.Properties {
		c.visit(inner, depth+1)
	}
	if s.Items != nil {
		c.visit(s.Items, depth+1)
	}
}
