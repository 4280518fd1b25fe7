package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/evaluation"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/server/service/estimate"
	"agentfleet/server/service/fingerprint"
)

// variant is one variant of an evaluation that has been checked, with its cases as they are to be stored.
type variant struct {
	*intake
	record      protocol.Variant
	cases       []protocol.Case
	concurrency int
	// attached has the ids of each case's attachments.
	attached [][]int
	// behaviour is equal for variants that would send the same prompts to the same models.
	behaviour string
}

func checkEvaluation(request protocol.EvaluationRequest) error {
	switch {
	case len(request.Variants) < 1 || len(request.Variants) > 2:
		return protocol.Refuse(protocol.Invalid, "an evaluation takes one variant, or two to compare")
	case request.Repeat < 1 || request.Repeat > protocol.MaxRepeat:
		return protocol.Refuse(protocol.Invalid, "repeat must be from 1 to %d", protocol.MaxRepeat)
	case len(request.Cases) == 0:
		return protocol.Refuse(protocol.Invalid, "an evaluation needs at least one case")
	case len(request.Cases)*request.Repeat > protocol.MaxBatchTickets:
		return protocol.Refuse(protocol.TooLarge, "a variant takes at most %d runs; give fewer cases or repeats", protocol.MaxBatchTickets)
	}
	seen := map[string]bool{}
	for _, next := range request.Cases {
		if err := checkNext(next.Ticket, seen); err != nil {
			return err
		}
		if len(next.Expect) == 0 {
			return protocol.Refuse(protocol.Invalid, "the case %.80q expects nothing", next.Ticket.Key)
		}
		if reason := ticket.Restriction(next.Ticket); reason != "" && !request.IncludeRestricted {
			return protocol.Refuse(protocol.Invalid,
				"the case %.80q is not sent to a model, since %s; leave it out, or give --include-restricted (in the API, include_restricted)", next.Ticket.Key, reason)
		}
	}
	return checkBatchOptions(protocol.BatchRequest{Concurrency: request.Concurrency, Selection: request.Selection})
}

// acceptVariants also fills in the request's defaults.
func (s *Service) acceptVariants(ctx context.Context, who Principal, request *protocol.EvaluationRequest) ([]*variant, error) {
	request.Repeat = cmp.Or(request.Repeat, 1)
	if err := checkEvaluation(*request); err != nil {
		return nil, err
	}
	var variants []*variant
	digest := sha256.New()
	for i := range request.Variants {
		next, err := s.acceptVariant(ctx, who, *request, i)
		if err != nil {
			return nil, err
		}
		cases, err := json.Marshal(next.cases)
		if int64(len(cases))*int64(request.Repeat) > protocol.MaxVariantBytes {
			return nil, protocol.Refuse(protocol.TooLarge, "the cases and their repeats are over the limit of %d GiB; give fewer", protocol.MaxVariantBytes>>30)
		}
		digest.Write(cases)
		encoder := json.NewEncoder(digest)
		if err := errors.Join(err, encoder.Encode(next.Snapshot), encoder.Encode(next.record), encoder.Encode(request.DryRun)); err != nil {
			return nil, err
		}
		variants = append(variants, next)
	}
	if request.Economy {
		// An unfinished evaluation keeps the price that it began at, so a request for the other price must not pick it up.
		digest.Write([]byte("economy"))
	}
	if len(variants) > 1 && variants[0].behaviour == variants[1].behaviour {
		return nil, sameVariants(request.Variants, variants)
	}
	for _, next := range variants {
		next.concurrency = s.concurrency(who, request.Concurrency, next.accepted)
		next.record.Digest = hex.EncodeToString(digest.Sum(nil))
	}
	return variants, nil
}

func (s *Service) acceptVariant(ctx context.Context, who Principal, request protocol.EvaluationRequest, i int) (*variant, error) {
	work, err := s.accept(ctx, who.Owner, protocol.Submission{
		Name: request.Variants[i].Name, Model: request.Variants[i].Model, MaxCost: request.MaxCost, DryRun: request.DryRun,
		Economy: request.Economy, IncludeRestricted: request.IncludeRestricted, Trigger: request.Trigger, TriggeredBy: request.TriggeredBy,
	}, nil)
	if err != nil {
		return nil, err
	}
	if err := checkUnreadable(request.CasesPath, work.Snapshot); err != nil {
		return nil, err
	}
	// Every case is to be answered, and an overview of cases would be paid for and never scored.
	work.Snapshot.Plan.Skip, work.Snapshot.Plan.AfterBatch = "", nil
	v := &variant{record: protocol.Variant{Name: variantName(request.Variants, i), Repeat: request.Repeat}}
	if v.intake, err = newIntake(work, protocol.BatchRequest{Notices: request.Notices}, time.Now()); err != nil {
		return nil, err
	}
	if err := v.takeCases(request.Cases); err != nil {
		return nil, err
	}
	v.behaviour, err = fingerprint.Behaviour(work.Snapshot, slices.Concat(v.attached...))
	return v, err
}

// checkUnreadable refuses a file of cases in a resource, since an agent that searches for its ticket's key would find the answer.
func checkUnreadable(path string, snapshot *protocol.Snapshot) error {
	resolved := func(path string) string {
		target, _ := filepath.EvalSymlinks(path)
		return cmp.Or(target, path)
	}
	for _, name := range slices.Sorted(maps.Keys(snapshot.Toolbox.Resources)) {
		resource := snapshot.Toolbox.Resources[name]
		top := cmp.Or(resource.Git, &protocol.Git{Remote: resource.Path}).Remote
		if below, err := filepath.Rel(resolved(top), resolved(path)); filepath.IsAbs(path) && err == nil && filepath.IsLocal(below) {
			return protocol.Refuse(protocol.Invalid,
				"the tools of %s can read its resource %s, which holds the expected values; move %s out of %s", snapshot.Plan.Name, name, filepath.Base(path), top)
		}
	}
	return nil
}

// variantName names a variant by what sets it apart.
func variantName(variants []protocol.VariantRequest, i int) string {
	own, other := variants[i], variants[len(variants)-1-i]
	switch {
	case own.Model == other.Model || own.Model == "":
		return own.Name
	case own.Name == other.Name:
		return own.Model
	}
	return own.Name + " on " + own.Model
}

func sameVariants(wanted []protocol.VariantRequest, variants []*variant) error {
	advice := "edit the prompt of an agent in its steps first; those of after_batch are not scored"
	switch first, second := wanted[0], wanted[1]; {
	case first == second:
		advice = "name two different ones, or use --repeat to see how one varies"
	case first.Model != second.Model:
		advice = "--model does not replace a model that bindings in models.yaml gives an agent, and two names may stand for one model"
	case bareName(first.Name) == bareName(second.Name):
		advice += ". Even a pipeline that is named with @builtin/ takes its agents from the workspace, so to try an edited agent, compare the agents themselves"
	}
	return protocol.Refuse(protocol.Invalid, "%s and %s come out the same, with the same prompts on %s, so only chance could set them apart; %s",
		variants[0].record.Name, variants[1].record.Name, cmp.Or(strings.Join(modelsOf(variants[0].Snapshot), " and "), "no model"), advice)
}

// takeCases screens the cases' tickets, and reads their expected values by the variant's schemas.
func (v *variant) takeCases(cases []protocol.Case) error {
	fields, estimator := evaluation.FieldsOf(v.Snapshot.Plan), estimate.Estimator{Snapshot: v.Snapshot, Economy: v.origin.Economy}
	for i, related := range v.relateCases(cases) {
		taken, err := v.take(related)
		if err != nil {
			return err
		}
		expect, err := fields.Read(v.screen.Vars(cases[i].Expect))
		if err != nil {
			return protocol.Refuse(protocol.Invalid, "the case %.80q: %v", taken.Key, err)
		}
		attached, err := v.attachments(&taken.Ticket)
		if err != nil {
			return err
		}
		v.cases, v.attached = append(v.cases, protocol.Case{Ticket: taken.Ticket, Expect: expect}), append(v.attached, attached)
		v.record.Weight = min(v.record.Weight+estimator.Run("", &taken.Ticket, attached...).High, protocol.MaxMoney)
		if ticket.Fold(cases[i].LabelledBy) == protocol.LabelledByModel {
			v.record.ModelLabelled++
		}
	}
	return nil
}

// relateCases gives each case the related tickets that it came with, or else its parent and blockers among the cases. It
// looks for no twins, since a case's prompt would then change with every case that is added.
func (v *variant) relateCases(cases []protocol.Case) []protocol.BatchTicket {
	tickets := make([]protocol.BatchTicket, len(cases))
	for i, next := range cases {
		tickets[i].Ticket = next.Ticket
	}
	if !v.quotesRelated {
		return tickets
	}
	v.relate(tickets)
	for i, next := range cases {
		if found := tickets[i].Related; next.Ticket.Related != nil || found == nil {
			tickets[i].Related = next.Ticket.Related
		} else {
			found.Twins = nil
		}
	}
	return tickets
}
