package mcp

import (
	"encoding/json"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentfleet/internal/tool/program"
)

func TestAResultKeepsItsTextAndItsStructuredContent(t *testing.T) {
	t.Parallel()
	const image = "[an image left out: image/png, 3 bytes]"
	// In texts, a | divides the parts.
	for _, c := range []struct{ texts, structured, forModel, forStep string }{
		{`Page "2" is stale`, `{"n":2}`, "Page \"2\" is stale\n" + `{"n":2}`, `{"n":2,"text":"Page \"2\" is stale"}`},
		{`{ "n": 12345678901234567891 }`, `{"n":12345678901234567891}`, `{"n":12345678901234567891}`, `{"n":12345678901234567891}`},
		{`Careful|{"n":2}`, `{"n":2}`, "Careful\n" + `{"n":2}`, `{"n":2,"text":"Careful"}`},
		{`hello`, `{"result":"hello"}`, `hello`, `{"result":"hello"}`},
		{`[1]`, `{"result":[1]}`, `[1]`, `{"result":[1]}`},
		{`note`, `{"text":"body"}`, "note\n" + `{"text":"body"}`, `{"_text":"note","text":"body"}`},
		{`note`, `[1]`, "note\n[1]", `{"result":[1],"text":"note"}`},
		{`note`, `{}`, "note\n{}", `{"text":"note"}`},
		{``, `{"n":2}`, `{"n":2}`, `{"n":2}`},
		{`IMAGE`, `{"data":"cG5n","n":2}`, image + "\n" + `{"data":"[left out]","n":2}`, `{"data":"[left out]","n":2,"text":"` + image + `"}`},
	} {
		result := &sdk.CallToolResult{}
		if err := json.Unmarshal([]byte(c.structured), &result.StructuredContent); err != nil {
			t.Fatal(err)
		}
		for text := range strings.SplitSeq(c.texts, "|") {
			var part sdk.Content = &sdk.TextContent{Text: text}
			if text == "IMAGE" {
				part = &sdk.ImageContent{MIMEType: "image/png", Data: []byte("png")}
			}
			result.Content = append(result.Content, part)
		}
		forModel, _ := readResult(result, program.Variables{}, true)
		forStep, _ := readResult(result, program.Variables{}, false)
		result.IsError = true
		_, err := readResult(result, program.Variables{}, false)
		if forModel.Text != c.forModel || forStep.Text != c.forStep || !forStep.Structured || err == nil || err.Error() != c.forModel {
			t.Errorf("%s with %s: a model gets %q, a step %q, and the error is %v", c.texts, c.structured, forModel.Text, forStep.Text, err)
		}
	}
}
