package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"agentfleet/internal/output/terminal"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

func (a *app) eval() *cobra.Command {
	return group(&cobra.Command{
		Use:     "eval",
		Aliases: []string{"evals"},
		Short:   "Score a pipeline on cases with known answers, or compare two",
	}, append(a.controlVerbs(api.Evaluation, "b-7k2m9xq4"), a.evalRun(), a.evalShow(), a.evalExport())...)
}

func (a *app) evalRun() *cobra.Command {
	var request protocol.EvaluationRequest
	var models, expect []string
	var against string
	choice := ticketChoice{ofCases: true}
	cmd := a.jobVerb(api.Evaluation, local.Work, &cobra.Command{
		Use:   "run NAME",
		Short: "Run a pipeline or an agent on each case, and score its answers",
		Long: `Run a pipeline or an agent on each case, and score its answers. --against, or a second --model, compares a
second variant with the first. If the same evaluation was left unfinished, the command goes on with that one.`,
		Example: `  agentfleet eval run sprint-scan --cases cases.jsonl --min-score 0.9
  agentfleet eval run sprint-scan --cases cases.jsonl --against my-scan
  agentfleet eval run sprint-scan --cases cases.jsonl --model usual --model cheap --repeat 3
  agentfleet eval run sprint-scan --cases history.xlsx --expect "verdict=Final verdict"`,
		ValidArgsFunction: a.completeName(pipelineNames, agentNames),
	}, func(j *job, args []string) (err error) {
		if request.Variants, err = variantsOf(args[0], against, j.cmd.Flags().Changed("against"), models); err != nil {
			return err
		}
		if request.DryRun && j.minScore != nil {
			return errors.New("--min-score needs a score, and a dry run has none")
		}
		input, err := a.ticketInput(j.cmd, &choice)
		if err != nil {
			return err
		}
		file, err := input.ReadCases(j.cmd.Context(), expect, &request)
		// An evaluation that starts has the file's notices among its own, and prints them with those.
		unsaid := file.Notices
		defer func() { a.err.Notices(unsaid) }()
		if err != nil {
			return err
		}
		request.Trigger, request.TriggeredBy, j.fresh = protocol.TriggerCLI, userName(), true
		return j.follow(local.Work, func(ctx context.Context, s *local.Session) (string, error) {
			for _, variant := range request.Variants {
				if err := a.checkShared(ctx, s, protocol.Submission{Name: variant.Name, Model: variant.Model}); err != nil {
					return "", err
				}
			}
			view, err := s.SubmitEvaluation(ctx, request)
			if request.Cases = nil; err == nil {
				unsaid, j.fresh = nil, !view.PickedUp
				a.err.EvaluationStarted(view)
			}
			return view.ID, err
		})
	})
	choice.addFlags(cmd)
	addSpendingFlags(cmd, &request.MaxCost, &request.DryRun, &request.Economy)
	a.addServerFilesFlag(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&expect, "expect", nil, "take a field's expected value from a column of the tickets, as `FIELD=COLUMN`")
	flags.StringArrayVar(&models, "model", nil, modelHelp+"; give it twice to compare two")
	flags.StringVar(&against, "against", "", "compare this `OTHER` pipeline or agent with NAME")
	flags.Var(countFlag{&request.Repeat}, "repeat", "run each case this many times, to show which answers are unstable")
	flags.Var(countFlag{&request.Concurrency}, "concurrency", "run this many cases of each variant at once (default: the batch.concurrency setting)")
	must(cmd.RegisterFlagCompletionFunc("against", func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return a.completeName(pipelineNames, agentNames)(cmd, nil, typed)
	}))
	return cmd
}

// variantsOf gives one model to both variants, and two models to one each.
func variantsOf(name, against string, hasAgainst bool, models []string) ([]protocol.VariantRequest, error) {
	variants := []protocol.VariantRequest{{Name: name}}
	switch {
	case len(models) > 2:
		return nil, errors.New("--model is given more than twice; an evaluation compares two variants, so run one for each pair")
	case hasAgainst && against == "":
		return nil, errors.New("--against is empty; name a pipeline or an agent")
	case hasAgainst:
		variants = append(variants, protocol.VariantRequest{Name: against})
	case len(models) == 2:
		variants = append(variants, variants[0])
	}
	for i := 0; i < len(variants) && len(models) > 0; i++ {
		variants[i].Model = models[min(i, len(models)-1)]
	}
	return variants, nil
}

func (a *app) evalShow() *cobra.Command {
	return a.dataVerb(&cobra.Command{
		Use:               "show ID",
		Short:             "Show an evaluation's scores, or how far it has got",
		Example:           "  agentfleet eval show b-7k2m9xq4",
		ValidArgsFunction: a.completeID(api.Evaluation),
	}, func(cmd *cobra.Command, args []string) error {
		return show(a, cmd, local.Records, func(ctx context.Context, s *local.Session) (protocol.EvaluationView, error) {
			return s.Evaluation(ctx, args[0])
		}, func(view protocol.EvaluationView) {
			a.out.Evaluation(view, a.program)
			a.err.Notices(view.Notices)
			a.err.EvaluationPaused(view, a.advisor(cmd, nil))
		})
	})
}

func (a *app) evalExport() *cobra.Command {
	return verb(&cobra.Command{
		Use:               "export NAME",
		Short:             "Print the corrections of a pipeline or an agent as cases, in JSON Lines",
		Example:           "  agentfleet eval export sprint-scan > cases.jsonl",
		ValidArgsFunction: a.completeName(pipelineNames, agentNames),
	}, func(cmd *cobra.Command, args []string) error {
		cases, err := fetch(a, cmd, local.Records, func(ctx context.Context, s *local.Session) ([]protocol.Case, error) {
			return s.Cases(ctx, args[0])
		})
		if err != nil {
			return err
		}
		if len(cases) == 0 {
			a.err.Say("No result of %s has been corrected yet. To correct one: %s RUN FIELD=VALUE", args[0], a.program.With("run", "correct"))
			return nil
		}
		cases, leftOut := latestByKey(cases)
		if leftOut != nil {
			a.err.Say("note: a file of cases takes each key once, so only the latest correction is exported for %s", sanitize.List(leftOut, 10))
		}
		if err := terminal.JSONLines(a.out, cases); err != nil {
			return exitError{exitFailed, err}
		}
		a.err.Say("Exported %s.", humanize.Count(len(cases), "case"))
		return nil
	})
}

// latestByKey takes cases in the order of their corrections. Two teams, or two sources of tickets, can each have one with the same key.
func latestByKey(cases []protocol.Case) (latest []protocol.Case, repeated []string) {
	last := map[string]int{}
	for i, next := range cases {
		last[ticket.Fold(next.Ticket.Key)] = i
	}
	for i, next := range cases {
		if last[ticket.Fold(next.Ticket.Key)] == i {
			latest = append(latest, next)
		} else {
			repeated = append(repeated, next.Ticket.Key)
		}
	}
	return latest, repeated
}

// concludeEvaluation is conclude for an evaluation.
func (j *job) concludeEvaluation(view protocol.EvaluationView) error {
	if j.json {
		if err := terminal.JSON(j.out, view); err != nil {
			return j.undelivered(view.ID, err)
		}
	} else if view.Status != protocol.Paused {
		j.out.Evaluation(view, j.program)
	}
	j.err.Notices(view.OverrunNotices())
	if view.Status == protocol.Paused {
		j.err.EvaluationPaused(view, j.advisor(j.cmd, givenOutcome(j.cmd)))
		return exitError{code: exitPaused}
	}
	if j.minScore != nil && !view.Scored() {
		return exitError{exitFailed, errors.New("--min-score: the evaluation has no score")}
	}
	for _, v := range view.Variants {
		if j.minScore != nil && v.Share < *j.minScore {
			return exitError{exitMatched, fmt.Errorf("%s got %d of %d right, which is below --min-score %v", v.Name, v.Passed, v.Cases, *j.minScore)}
		}
	}
	hasFailures := func(v protocol.VariantView) bool { return v.Score != nil && len(v.Failed) > 0 }
	if view.Counts.Completed < view.Counts.Total || slices.ContainsFunc(view.Variants, hasFailures) || view.BilledPastCap() {
		return exitError{code: exitFailed}
	}
	return nil
}
