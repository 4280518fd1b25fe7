package web

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"

	"agentfleet/dispatcher/plan"
	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/source"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

const (
	previewRows = 10
	facetValues = 200
)

type newBatchPage struct {
	Pipelines   []protocol.PipelineInfo
	Agents      []protocol.AgentInfo
	Chosen, Cap string
	// Once keeps a form that is sent twice from starting two batches.
	Once string
}

func (v *visit) newBatch() error {
	ws := v.site.Workspace()
	return v.render(frame{Template: "new-batch", Title: "New batch", Section: "batches"}, newBatchPage{
		Pipelines: plan.Pipelines(ws), Agents: plan.Agents(ws, v.site.Plan),
		Chosen: cmp.Or(v.FormValue("pipeline"), "sprint-scan"), Cap: protocol.DefaultCap.Decimal(), Once: "page:" + rand.Text(),
	})
}

// upload is the new-batch form. The browser sends the file again with each preview, so no dispatcher keeps it.
type upload struct {
	Name    string
	File    source.File
	Request protocol.BatchRequest
	Tickets []protocol.BatchTicket
}

// readUpload returns the file even if the rest of the form is wrong.
func (v *visit) readUpload() (u upload, _ error) {
	content, header, err := v.FormFile("tickets")
	if err != nil {
		return u, protocol.Refuse(protocol.Invalid, "Choose a file of tickets first.")
	}
	defer content.Close()
	if u.File, err = source.Read(content, header.Filename, source.Options{Map: v.lines("map")}); err != nil {
		return upload{}, invalid(err)
	}
	u.Name = header.Filename
	filter := selection.Filter{
		Projects: v.PostForm["project"], Statuses: v.PostForm["status"], Types: v.PostForm["type"], Sprints: v.PostForm["sprint"],
		Assignees: v.lines("assignee"), Labels: v.lines("label"), Keys: v.lines("key"), Skip: strings.TrimSpace(v.PostFormValue("skip")),
		IncludeRestricted: v.PostForm.Has("include_restricted"),
	}
	u.Request = protocol.BatchRequest{Changed: v.PostForm.Has("changed"), Selection: u.Name, Submission: protocol.Submission{
		Model: strings.TrimSpace(v.PostFormValue("model")), DryRun: v.PostForm.Has("dry_run"), Comment: v.PostForm.Has("comment"),
		IncludeRestricted: filter.IncludeRestricted, Trigger: protocol.TriggerUI, IdempotencyKey: v.PostFormValue("once"),
	}}
	if agent, isAgent := strings.CutPrefix(v.PostFormValue("name"), "agent:"); isAgent {
		u.Request.Agent = agent
	} else {
		u.Request.Pipeline = v.PostFormValue("name")
	}
	if filter.Limit, err = v.positive("limit"); err != nil {
		return u, err
	}
	if u.Request.Concurrency, err = v.positive("concurrency"); err != nil {
		return u, err
	}
	if u.Request.MaxCost, err = v.maxCost(); err != nil {
		return u, err
	}
	if words := filter.String(); words != "" {
		u.Request.Selection += ", " + words
	}
	if u.Tickets, err = filter.Apply(u.File.Tickets); err != nil {
		return u, invalid(err)
	}
	return u, nil
}

// lines reads a field with a value on each line, since sprints and people have commas in their names.
func (v *visit) lines(field string) (values []string) {
	for line := range strings.Lines(v.PostFormValue(field)) {
		if line = strings.TrimSpace(line); line != "" {
			values = append(values, line)
		}
	}
	return values
}

// positive is zero for a field left empty.
func (v *visit) positive(field string) (int, error) {
	typed := strings.TrimSpace(v.PostFormValue(field))
	n, err := strconv.Atoi(typed)
	if typed != "" && (err != nil || n < 1) {
		return 0, protocol.Refuse(protocol.Invalid, "The %s must be a whole number from 1 up, not %.40q.", field, typed)
	}
	return n, nil
}

type previewPart struct {
	upload
	service.Preview
	Facets        []facet
	Problem       error
	Runs, Skipped int
	Cap           protocol.Money
	Sample        []protocol.BatchTicket
	More          int
}

// facet is the values that a field has in the file.
type facet struct {
	Field  string
	Values []choice
}

func (v *visit) previewBatch() error {
	var part previewPart
	if part.upload, part.Problem = v.readUpload(); part.Problem == nil {
		part.Preview, part.Problem = v.site.Service.PreviewBatch(v.Context(), v.who, part.Request.Submission, part.Tickets)
	}
	part.Facets, part.Cap = v.facets(part.File.Tickets), *cmp.Or(part.Request.MaxCost, new(protocol.DefaultCap))
	part.Tickets = part.Screened
	for _, chosen := range part.Tickets {
		if chosen.Skip {
			part.Skipped++
		}
	}
	part.Runs, part.Sample = len(part.Tickets)-part.Skipped, part.Tickets[:min(len(part.Tickets), previewRows)]
	part.More = len(part.Tickets) - len(part.Sample)
	return v.render(frame{Template: "preview", Title: "Preview", Section: "batches"}, part)
}

func (v *visit) facets(tickets []protocol.Ticket) (facets []facet) {
	all := make([]protocol.BatchTicket, len(tickets))
	for i, t := range tickets {
		all[i].Ticket = t
	}
	add := func(field string, counts []selection.Count) {
		f := facet{Field: field}
		for _, c := range counts[:min(len(counts), facetValues)] {
			if c.Value != "" {
				f.Values = append(f.Values, choice{Label: c.Value, Count: c.Tickets, Current: slices.Contains(v.PostForm[field], c.Value)})
			}
		}
		if f.Values != nil {
			facets = append(facets, f)
		}
	}
	counts := selection.Tally(all)
	add("sprint", counts.Sprint)
	add("status", counts.Status)
	add("type", counts.Type)
	add("project", counts.Project)
	return facets
}

func (v *visit) startBatch() error {
	u, err := v.readUpload()
	if err != nil {
		return err
	}
	batch, err := v.site.Service.SubmitBatch(v.Context(), v.who, u.Request, func(yield func(protocol.BatchTicket, error) bool) {
		for _, t := range u.Tickets {
			if !yield(t, nil) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	return v.goTo("/batches/" + batch.ID)
}
