package web

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"agentfleet/internal/output/report"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/server/web/graph"
)

const shownTicketRuns = 12

func (v *visit) runs() error {
	return showList(v, frame{Template: "runs", Title: "Runs", Section: "runs", Refresh: slowRefresh}, v.site.Service.ListRuns)
}

// ticket redirects to a ticket's latest run, which lists the others.
func (v *visit) ticket() error {
	key := strings.TrimSpace(v.FormValue("key"))
	runs, err := v.site.Service.TicketRuns(v.Context(), v.who, key, shownTicketRuns)
	if err != nil {
		return err
	}
	if len(runs) == 0 {
		return protocol.Refuse(protocol.NotFound, "Nothing has run on a ticket with the key %.80q.", key)
	}
	return v.goTo("/runs/" + runs[0].ID)
}

type runPage struct {
	protocol.RunView
	Ticket    *protocol.Ticket
	Input     string
	Siblings  []protocol.RunView
	PauseForm pauseForm
	Result    report.Outline
	Graph     graph.Drawing
	// CorrectionForms has the form of the result's verdict first.
	CorrectionForms []correctionForm
	// Step is the step whose transcript is shown.
	Step protocol.StepView
	// Elsewhere is another step that calls for attention, since the page does not move to it unasked.
	Elsewhere  protocol.StepView
	Transcript []protocol.Entry
	Audit      []protocol.AuditRecord
	Writes     []protocol.Write
	Change     *changePart
	// Unknown holds the writes of tools that wait for a person to say whether they happened.
	Unknown []protocol.ToolWrite
}

func (v *visit) run() error {
	ctx, fleet := v.Context(), v.site.Service
	run, err := fleet.GetRun(ctx, v.who, v.PathValue("id"))
	if err != nil {
		return err
	}
	page := runPage{RunView: run, PauseForm: pauseFormOf(run.Summary, "/runs/"+run.ID+"/resume"), Step: chosenStep(run, v.FormValue("step"))}
	// The page refreshes from its own address, so naming the step there keeps the step that the reader was shown.
	query := v.URL.Query()
	query.Set("step", page.Step.Name)
	v.URL.RawQuery = query.Encode()
	if urgent := chosenStep(run, ""); urgent.Name != page.Step.Name && urgent.Attempts > 0 && !run.Status.Answered() && !urgent.Status.Answered() {
		page.Elsewhere = urgent
	}
	if run.Batch != "" {
		batch, err := fleet.GetBatch(ctx, v.who, run.Batch)
		if protocol.IsRefusal(err, protocol.NotFound) {
			// The run has outlived its batch, so the page must not link to that.
			page.Batch = ""
		} else if err != nil {
			return err
		}
		page.PauseForm.Action, page.PauseForm.Spent = "/batches/"+batch.ID+"/resume", batch.Cost
	}
	if page.Ticket, page.Input, err = fleet.Subject(ctx, v.who, run.ID); err != nil {
		return err
	}
	if page.Ticket != nil {
		page.Input = ticket.Text(*page.Ticket)
		if page.Siblings, err = fleet.TicketRuns(ctx, v.who, run.Key, shownTicketRuns); err != nil {
			return err
		}
	}
	if page.Writes, err = fleet.RunWrites(ctx, v.who, run.ID); err != nil {
		return err
	}
	if page.Change, err = v.change(run); err != nil {
		return err
	}
	if page.CorrectionForms, err = v.correctionForms(run); err != nil {
		return err
	}
	transcripts, err := fleet.Transcripts(ctx, v.who, run.ID)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(transcripts, func(t protocol.Transcript) bool { return t.Step == page.Step.Name }); i >= 0 {
		page.Transcript = transcripts[i].Settled()
	}
	if run.Status.Ended() {
		page.Unknown = protocol.UnknownWrites(transcripts)
		for i := range page.Unknown {
			page.Unknown[i].Run = run.ID
		}
	}
	if run.Status.Answered() && (!run.DryRun || run.ReusedFrom.Run != "") {
		page.Result = report.OutlineOf(protocol.TicketView{Output: run.Output, Vars: run.Vars, AgentSummary: run.AgentSummary})
	}
	page.Audit, page.Graph = protocol.Audit(transcripts), graph.Draw(v.runNodes(run.Steps, "", page.Step.Name))
	return v.render(frame{Template: "run", Title: cmp.Or(run.Key, run.ID), Section: "runs", Refresh: fastRefresh}, page)
}

// chosenStep gives the named step. Failing that, it prefers the step at which the run stopped, then a running one, then the
// latest that answered.
func chosenStep(run protocol.RunView, name string) (chosen protocol.StepView) {
	stoppedRun := func(s protocol.StepView) bool {
		return s.Status == run.Status && run.Status.Ended() && !run.Status.Answered()
	}
	rank := func(s protocol.StepView) int {
		worked := s.Attempts > 0 && s.Agent+s.Tool != ""
		return slices.Index([]bool{
			s.Name == name, worked && stoppedRun(s), worked && !s.Status.Ended(), worked && s.Mode == "", worked, true,
		}, true)
	}
	for _, step := range run.Steps {
		// An earlier failure is one that the run went on from.
		replaces := step.Status.Answered() || stoppedRun(step)
		if chosen.Name == "" || rank(step) < rank(chosen) || rank(step) == rank(chosen) && replaces {
			chosen = step
		}
	}
	return chosen
}

func (v *visit) runNodes(steps []protocol.StepView, group, selected string) (nodes []graph.Node) {
	for _, step := range steps {
		if step.Group != group {
			continue
		}
		notes := []string{string(step.Status)}
		if step.Waiting != "" {
			notes = []string{"waits for " + step.Waiting}
		} else if step.Fallback && step.Status.Answered() {
			notes[0] += " by its fallback"
		}
		if step.DurationMS > 0 {
			notes = append(notes, humanize.Milliseconds(step.DurationMS))
		}
		if step.EstimatedCost > 0 {
			notes = append(notes, "up to "+step.Cost.String())
		} else if step.Cost > 0 {
			notes = append(notes, step.Cost.String())
		}
		nodes = append(nodes, graph.Node{
			Name: step.Name, Detail: runner(step.Agent, step.Tool, step.Mode, step.Timing), Note: strings.Join(notes, " · "),
			Mode: step.Mode, Status: step.Status, Link: v.with("step", step.Name), Selected: step.Name == selected,
			Members: v.runNodes(steps, step.Name, selected),
		})
	}
	return nodes
}

// runner names the agent or tool of a step, and how an agent is attached.
func runner(agent, tool string, mode protocol.Mode, timing protocol.Timing) string {
	switch {
	case tool != "":
		return "tool · " + tool
	case agent == "":
		return "parallel"
	}
	return cmp.Or(strings.ReplaceAll(string(timing), "_", " "), string(mode), "agent") + " · " + agent
}

func (v *visit) transcripts() error {
	transcripts, err := v.site.Service.Transcripts(v.Context(), v.who, v.PathValue("id"))
	if err != nil {
		return err
	}
	v.download(v.PathValue("id") + "-transcripts.json")
	return json.NewEncoder(v.w).Encode(transcripts)
}

func (v *visit) artifact() error {
	artifact, err := v.site.Service.Artifact(v.Context(), v.who, v.PathValue("id"), v.PathValue("name"))
	if err != nil {
		return err
	}
	v.download(artifact.Name)
	_, err = io.WriteString(v.w, artifact.Content)
	return err
}
