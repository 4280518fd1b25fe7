package agent

import (
	"context"
	"fmt"
	"strings"

	"agentfleet/internal/policy/library"
	"agentfleet/internal/store/registry"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// opening makes a conversation's first messages. They are saved with the first hold and never made again.
func (a *Attempt) opening(ctx context.Context) ([]protocol.Message, error) {
	system := protocol.Message{Role: protocol.RoleSystem, Text: a.agent.SystemPrompt}
	var tools []tool.Tool
	if len(a.agent.Grant.Tools) > 0 {
		var err error
		if tools, err = a.Tools.List(ctx, a.scope()); err != nil {
			return nil, err
		}
	}
	if a.Lease.Task.Autonomous {
		// The finish tool goes first, so that it keeps its name if another tool's name collides with it.
		tools = append([]tool.Tool{finishTool}, tools...)
		system.Text += "\n\n" + autonomy
	}
	system.Tools = definitions(tools)
	if err := a.addGuidance(ctx, &system); err != nil {
		return nil, err
	}
	checkout, err := a.describeCheckout(ctx)
	return []protocol.Message{system, {Role: protocol.RoleUser, Text: a.input() + checkout}}, err
}

func (a *Attempt) input() string {
	return a.prompt + listWrites(scanNote, a.scanned) + listWrites(attemptNote, a.elsewhere)
}

// addGuidance appends skills and knowledge to the system prompt, after the part that the provider can cache.
func (a *Attempt) addGuidance(ctx context.Context, system *protocol.Message) error {
	if a.Snapshot.Library == nil {
		return nil
	}
	// A step that reads the batch is matched by its own text, so that all its parts get the same guidance.
	var input strings.Builder
	for _, part := range a.Lease.Task.BatchInput {
		input.WriteString(part.Text)
	}
	index, subject := library.Of(a.Snapshot.Library), library.About(a.Lease.Ticket, a.Lease.Task.Input+input.String())
	matches := index.Matches(subject)
	names := make([]string, len(matches))
	for i, match := range matches {
		names[i] = match.Name
	}
	records, err := registry.Skills(ctx, a.Store.DB, names)
	if err != nil {
		return err
	}
	skills, text := library.Choose(matches, records)
	text += index.Knowledge(subject)
	system.Text, system.Skills, system.Varying = system.Text+text, skills, len(text)
	return nil
}

func definitions(tools []tool.Tool) (defined []protocol.ToolDefinition) {
	taken := map[string]bool{}
	for _, found := range tools {
		name := model.ToolName(found.Name, "")
		for n := 2; taken[name]; n++ {
			name = model.ToolName(found.Name, fmt.Sprintf("_%d", n))
		}
		taken[name] = true
		defined = append(defined, protocol.ToolDefinition{
			Name: name, Tool: found.Name, Description: found.Description, Parameters: found.Parameters,
		})
	}
	return defined
}

// What an agent is told before a list of writes that its conversation does not show.
const (
	attemptNote = "An earlier attempt at this task failed after making the writes below. Do not make them again in other words."
	scanNote    = "This task was done before on this ticket, which has not changed since, with the writes below. " +
		"Write again only if you find something that they do not cover."
)

func listWrites(note string, writes []protocol.ToolWrite) string {
	const shownBytes = 1000
	if len(writes) == 0 {
		return ""
	}
	lines := make([]string, len(writes))
	for i, write := range writes {
		outcome := "done"
		if isUnknown(write.ToolUse) {
			outcome = "outcome unknown"
		}
		lines[i] = fmt.Sprintf("- %s %s: %s", write.Tool, shorten(string(write.Arguments), shownBytes), outcome)
	}
	return "\n\n" + note + " The very same call is not run again, and gets its recorded result.\n" + strings.Join(lines, "\n")
}
