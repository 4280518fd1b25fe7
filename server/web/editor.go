package web

import (
	"net/url"
	"strings"
	"unicode/utf16"

	"agentfleet/config"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/server/web/graph"
)

const starterPipeline = `description: Say what it does
steps:
  - name: answer
    agent: assistant
`

type editorPage struct {
	service.PipelineFile
	// Exists is false for a new pipeline.
	Exists bool
	// Saved is set in the answer to a save.
	Saved bool
	// Obstacle says why the file cannot be saved.
	Obstacle error
	Agents   []protocol.AgentInfo
}

func pipelineGraph(steps, afterBatch []protocol.StepDetail) graph.Drawing {
	last := pipelineNodes(afterBatch)
	for i := range last {
		last[i].Note = strings.TrimSuffix("after the batch · "+last[i].Note, " · ")
	}
	return graph.Draw(append(pipelineNodes(steps), last...))
}

func (v *visit) newPipeline() error {
	file, err := v.site.Service.CheckDraft(v.Context(), v.who, service.Draft{FileName: "my-pipeline.yaml", Text: starterPipeline})
	if err != nil {
		return err
	}
	file.Name = "New pipeline"
	return v.showEditor(editorPage{PipelineFile: file})
}

func (v *visit) pipeline() error {
	file, err := v.site.Service.OpenPipeline(v.Context(), v.who, v.PathValue("name"))
	if err != nil {
		return err
	}
	return v.showEditor(editorPage{PipelineFile: file, Exists: true})
}

func (v *visit) showEditor(page editorPage) (err error) {
	if page.Agents, err = v.site.Service.Agents(v.Context(), v.who); err != nil {
		return err
	}
	if v.who.Role.Includes(protocol.Member) {
		page.Obstacle = v.site.Service.ProbeSave(v.Context(), v.who, page.FileName)
	}
	return v.render(frame{Template: "editor", Title: page.Name, Section: "pipelines"}, page)
}

func pipelineNodes(steps []protocol.StepDetail) (nodes []graph.Node) {
	for _, step := range steps {
		attached := step.Attached
		var notes []string
		note := func(applies bool, text string) {
			if applies {
				notes = append(notes, text)
			}
		}
		note(step.When != "", "if "+strings.NewReplacer("${steps.", "", "${", "", "}", "", " equals ", " = ", " not_equals ", " ≠ ").Replace(step.When))
		note(attached.Condition != "", "if "+attached.Condition)
		note(len(attached.Tickets) > 0, "on "+strings.Join(attached.Tickets, ", "))
		optional := len(notes) > 0
		note(step.Approval, "needs approval")
		if step.Fallback != nil {
			notes = append(notes, "falls back to "+step.Fallback.Agent)
		}
		note(notes == nil, step.Model)
		nodes = append(nodes, graph.Node{
			Name: step.Name, Detail: runner(step.Agent, step.Tool, attached.Mode, attached.Timing), Note: strings.Join(notes, " · "),
			Mode: attached.Mode, Optional: optional, Members: pipelineNodes(step.Members),
		})
	}
	return nodes
}

func (v *visit) draft() service.Draft {
	return service.Draft{FileName: strings.TrimSpace(v.PostFormValue("file")), Text: v.PostFormValue("text"), Version: v.PostFormValue("version")}
}

func (v *visit) checkPipeline() error {
	file, err := v.site.Service.CheckDraft(v.Context(), v.who, v.draft())
	if err != nil {
		return err
	}
	return v.render(frame{Template: "check", Title: "Check", Section: "pipelines"}, file)
}

func (v *visit) savePipeline() error {
	file, err := v.site.Service.SaveDraft(v.Context(), v.who, v.draft())
	if err != nil {
		return err
	}
	if v.wantsFragment() {
		return v.render(frame{Template: "editor-head"}, editorPage{PipelineFile: file, Exists: true, Saved: true})
	}
	v.leave(good("Saved %s. It applies to the next run.", file.File))
	return v.goTo("/pipelines/" + url.PathEscape(file.Name))
}

// insertion is text for the script to type into the editor. At counts UTF-16 units, as a browser does.
type insertion struct {
	At   int
	Text string
}

func (v *visit) addStep() error {
	// A form sends CRLF for the plain line ends that its field holds.
	text := strings.ReplaceAll(v.draft().Text, "\r\n", "\n")
	at, step, err := config.StepInsertion(text, v.PostFormValue("agent"))
	if err != nil {
		return protocol.Refuse(protocol.Invalid, "No step was added: %v.", err)
	}
	return v.render(frame{Template: "insertion"}, insertion{At: len(utf16.Encode([]rune(text[:at]))), Text: step})
}
