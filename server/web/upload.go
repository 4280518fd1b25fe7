package web

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"agentfleet/internal/text/option"
	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/source"
	"agentfleet/internal/ticket/submit"
	"agentfleet/protocol"
)

type newBatchPage struct {
	Pipelines   []protocol.PipelineInfo
	Agents      []protocol.AgentInfo
	Chosen, Cap string
	// Once keeps a form that is sent twice from starting two batches.
	Once string
}

func (v *visit) newBatch() (err error) {
	page := newBatchPage{Chosen: cmp.Or(v.FormValue("pipeline"), "sprint-scan"), Cap: protocol.DefaultCap.Decimal(), Once: v.newOnce()}
	if page.Pipelines, err = v.site.Service.Pipelines(v.Context(), v.who); err != nil {
		return err
	}
	if page.Agents, err = v.site.Service.Agents(v.Context(), v.who); err != nil {
		return err
	}
	return v.render(frame{Template: "new-batch", Title: "New batch", Section: "batches"}, page)
}

// upload is the new-batch form. The browser sends the file again with each preview, so no dispatcher keeps it.
type upload struct {
	submit.Batch
	Name    string
	File    source.File
	Request protocol.BatchRequest
}

// readUpload returns the file even if the rest of the form is wrong.
func (v *visit) readUpload() (u upload, _ error) {
	content, header, err := v.FormFile("tickets")
	if err != nil {
		return u, protocol.Refuse(protocol.Invalid, "Choose a file of tickets first.")
	}
	defer content.Close()
	filter := selection.Filter{
		Projects: v.ticked("project"), Statuses: v.ticked("status"), Types: v.ticked("type"), Sprints: v.ticked("sprint"),
		Assignees: v.lines("assignee"), Labels: v.lines("label"), Keys: v.lines("key"), Skip: strings.TrimSpace(v.PostFormValue("skip")),
		IncludeRestricted: v.PostForm.Has("include_restricted"), Names: option.Fields,
	}
	u.Request = protocol.BatchRequest{Changed: v.PostForm.Has("changed"), NoSkip: v.PostForm.Has("no_skip"), Submission: protocol.Submission{
		Model: strings.TrimSpace(v.PostFormValue("model")), DryRun: v.PostForm.Has("dry_run"), Comment: v.PostForm.Has("comment"),
		Economy: v.PostForm.Has("economy"), IncludeRestricted: filter.IncludeRestricted, Trigger: protocol.TriggerUI,
	}}
	if agent, isAgent := strings.CutPrefix(v.PostFormValue("name"), "agent:"); isAgent {
		u.Request.Agent = agent
	} else {
		u.Request.Pipeline = v.PostFormValue("name")
	}
	var badLimit, badConcurrency, badCap error
	filter.Limit, badLimit = v.positive("limit")
	u.Request.Concurrency, badConcurrency = v.positive("concurrency")
	u.Request.MaxCost, badCap = v.maxCost()
	if filter.PipelineSkip, err = v.site.Service.PipelineSkip(v.Context(), v.who, u.Request); err != nil {
		return u, err
	}

	options := source.Options{Map: v.lines("map"), Names: option.Fields}
	input := submit.Input{Location: header.Filename, Content: content, Options: options, Filter: filter, Relate: true}
	if u.File, u.Batch, err = input.Read(v.Context()); err != nil {
		err = invalid(err)
	}
	if len(u.File.Tickets) == 0 {
		return upload{}, err
	}
	u.Name, u.Request = header.Filename, u.Describe(u.Request)
	return u, cmp.Or(badLimit, badConcurrency, badCap, err)
}

// lines reads a field with a value on each line, since the names of sprints and people contain commas.
func (v *visit) lines(field string) (values []string) {
	for line := range strings.Lines(v.PostFormValue(field)) {
		if line = strings.TrimSpace(line); line != "" {
			values = append(values, line)
		}
	}
	return values
}

// positive reads a whole number above zero, and gives zero for an empty field.
func (v *visit) positive(field string) (int, error) {
	typed := strings.TrimSpace(v.PostFormValue(field))
	n, err := strconv.Atoi(typed)
	if typed != "" && (err != nil || n < 1) {
		return 0, protocol.Refuse(protocol.Invalid, "The %s must be a whole number from 1 up, not %.40q.", field, typed)
	}
	return n, nil
}

// startBatch previews the form again, so that it starts only what a preview would offer.
func (v *visit) startBatch() error {
	offer, err := v.makeOffer()
	if err = cmp.Or(err, offer.Obstacle); err != nil {
		return err
	}
	if seen := v.PostFormValue("seen"); seen != "" && seen != offer.Digest {
		return v.render(frame{Template: "outdated", Title: "New batch", Section: "batches", Status: http.StatusConflict}, nil)
	}
	// The key covers the offer, so a page that is changed and sent again starts another batch.
	if once := v.PostFormValue("once"); once != "" {
		offer.Request.IdempotencyKey = "page:" + once + ":" + offer.Digest
	}
	batch, err := v.site.Service.SubmitTickets(v.Context(), v.who, offer.Request, offer.Batch)
	if err != nil {
		return err
	}
	return v.goTo("/batches/" + batch.ID)
}
