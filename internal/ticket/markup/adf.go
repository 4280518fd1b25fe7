package markup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// node is a part of an Atlassian Document Format tree.
type node struct {
	Type    string                     `json:"type"`
	Text    string                     `json:"text"`
	Attrs   map[string]json.RawMessage `json:"attrs"`
	Marks   []node                     `json:"marks"`
	Content []node                     `json:"content"`
}

// ADF gives the text of an Atlassian document. A node of an unknown type gives the text inside it.
func ADF(document json.RawMessage) (string, error) {
	var root node
	if err := json.Unmarshal(document, &root); err != nil {
		return "", fmt.Errorf("not an Atlassian document: %w", err)
	}
	var w writer
	root.writeTo(&w)
	return w.String(), nil
}

// attr gives an attribute as text, whatever its JSON type, because Jira apps add attributes of every type.
func (n node) attr(name string) string {
	var text string
	if json.Unmarshal(n.Attrs[name], &text) != nil {
		return string(n.Attrs[name])
	}
	return text
}

func (n node) number(name string) int {
	number, _ := strconv.Atoi(n.attr(name))
	return number
}

// writeTo writes what opens the node, then its children, and then the deferred part that closes it.
func (n node) writeTo(w *writer) {
	switch n.Type {
	case "text", "mention", "emoji", "status", "date", "inlineCard", "media", "mediaInline", "placeholder":
		w.write(n.inline())
		return
	case "hardBreak":
		w.lineBreak()
		return
	case "heading":
		w.heading(n.number("level"))
		defer w.endHeading()
	case "bulletList", "taskList", "decisionList":
		w.openList(0)
		defer w.closeList()
	case "orderedList":
		w.openList(max(n.number("order"), 1))
		defer w.closeList()
	case "listItem", "decisionItem":
		w.item()
	case "taskItem", "blockTaskItem":
		w.item()
		if n.attr("state") == "DONE" {
			w.prefix += "[x] "
		} else {
			w.prefix += "[ ] "
		}
	case "codeBlock":
		w.openFence(n.attr("language"))
		defer w.closeFence()
	case "table":
		defer w.endTable()
	case "tableRow":
		w.row()
	case "tableCell", "tableHeader":
		w.cell()
	default:
		w.endBlock()
		if own := cmp.Or(n.Text, n.attr("title"), n.attr("url"), n.attr("text")); own != "" {
			w.write(own)
			w.endBlock()
		}
		defer w.endBlock()
	}
	for _, child := range n.Content {
		child.writeTo(w)
	}
}

func (n node) inline() string {
	switch n.Type {
	case "mention":
		return "@" + strings.TrimPrefix(cmp.Or(n.attr("text"), n.attr("id")), "@")
	case "media", "mediaInline":
		return attachment(cmp.Or(n.attr("alt"), n.attr("url")))
	case "date":
		if millis, err := strconv.ParseInt(n.attr("timestamp"), 10, 64); err == nil {
			return time.UnixMilli(millis).UTC().Format(time.DateOnly)
		}
	}
	text := cmp.Or(n.Text, n.attr("text"), n.attr("url"), n.attr("shortName"), n.attr("timestamp"))
	for _, mark := range n.Marks {
		switch {
		case mark.Type == "code":
			text = "`" + text + "`"
		case mark.Type == "strike":
			// The mark is kept, so that a model does not take a deleted requirement for a current one.
			text = "~~" + text + "~~"
		case mark.Type == "link" && mark.attr("href") != n.Text:
			text += " (" + mark.attr("href") + ")"
		}
	}
	return text
}

func attachment(name string) string {
	if name == "" {
		return "[attachment]"
	}
	return "[attachment: " + name + "]"
}
