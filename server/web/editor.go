package web

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/server/web/graph"
)

const starterPipeline = `description: Say what it does
steps:
  - name: answer
    agent: assistant
`

var pipelineFileName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_. -]{0,99}\.(?i:ya?ml)$`)

type editorPage struct {
	// Pipeline is nil for a new one.
	Pipeline *config.Pipeline
	Name     string
	FileName string
	Text     string
	// Version stands for the text of the file that a save replaces. It is empty if a save makes a new file.
	Version string
	// Obstacle says why nothing can be saved.
	Obstacle error
	Agents   []protocol.AgentInfo
	Check    checkPart
}

type checkPart struct {
	File     string
	Problems config.Problems
	Notices  []string
	Graph    graph.Drawing
}

func versionOf(p *config.Pipeline) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(p.Source))) }

func (v *visit) newPipeline() error {
	ws, page := v.site.Workspace(), editorPage{Name: "New pipeline", FileName: "my-pipeline.yaml", Text: starterPipeline}
	return v.showEditor(ws, page, ws.DraftPipeline(page.FileName, page.Text))
}

func (v *visit) pipeline() error {
	ws := v.site.Workspace()
	found, err := ws.Pipelines.Find(v.PathValue("name"), config.Origin{})
	if err != nil {
		return protocol.Refuse(protocol.NotFound, "%v", err)
	}
	page := editorPage{Pipeline: found, Name: ws.Pipelines.ShortName(found), FileName: path.Base(found.File), Text: found.Source}
	if found.Layer == protocol.LayerLocal {
		page.Version = versionOf(found)
	}
	return v.showEditor(ws, page, found)
}

func (v *visit) showEditor(ws *config.Workspace, page editorPage, shown *config.Pipeline) error {
	page.Agents, page.Check = plan.Agents(ws, v.site.Plan), v.site.check(ws, shown)
	if v.who.Access == service.FullAccess {
		page.Obstacle = v.probeSave(page.FileName)
	}
	return v.render(frame{Template: "editor", Title: page.Name, Section: "pipelines"}, page)
}

func (s *Site) check(ws *config.Workspace, pipeline *config.Pipeline) (part checkPart) {
	detail, err := plan.DescribeDraft(ws, pipeline, s.Plan)
	if err != nil {
		part.Problems.AddError(config.Position{}, err)
	}
	part.File, part.Notices, part.Graph = pipeline.File, detail.Notices, graph.Draw(pipelineNodes(detail.Steps))
	return part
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

// draft reads the editor's form. The file's name is a name only: the folder is never the caller's to choose.
func (v *visit) draft(ws *config.Workspace) (*config.Pipeline, error) {
	name := strings.TrimSpace(v.PostFormValue("file"))
	if !pipelineFileName.MatchString(name) {
		name += ".yaml"
	}
	if !pipelineFileName.MatchString(name) {
		return nil, protocol.Refuse(protocol.Invalid, "The file's name must be letters, digits and hyphens, like my-pipeline.yaml.")
	}
	return ws.DraftPipeline(name, v.PostFormValue("text")), nil
}

func (v *visit) checkPipeline() error {
	ws := v.site.Workspace()
	draft, err := v.draft(ws)
	if err != nil {
		return err
	}
	return v.render(frame{Template: "check", Title: "Check", Section: "pipelines"}, v.site.check(ws, draft))
}

func (v *visit) savePipeline() error {
	if err := v.maySave(); err != nil {
		return err
	}
	v.site.saving.Lock()
	defer v.site.saving.Unlock()
	ws := v.site.Workspace()
	draft, err := v.draft(ws)
	if err != nil {
		return err
	}
	if problems := v.site.check(ws, draft).Problems; len(problems) > 0 {
		return protocol.Refuse(protocol.Invalid, "Not saved, since it would not run:\n%v", problems)
	}
	if version := v.PostFormValue("version"); version == "" {
		err = createFile(v.site.EditableDir, draft.File, draft.Source)
	} else if slices.ContainsFunc(ws.Pipelines.All(), func(p *config.Pipeline) bool {
		return p.File == draft.File && p.Source != "" && versionOf(p) == version
	}) {
		err = replaceFile(v.site.EditableDir, draft.File, draft.Source)
	} else {
		err = errors.New("it has changed since this page was opened, or cannot be read; copy your text, and open the page again")
	}
	if err != nil {
		return protocol.Refuse(protocol.Conflict, "%s was not saved: %v.", draft.File, withoutPath(err))
	}
	v.notify("good", "Saved "+draft.File+". It applies to the next run.")
	return v.goTo("/pipelines/" + draft.Name)
}
