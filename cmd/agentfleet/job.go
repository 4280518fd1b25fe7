package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"agentfleet/internal/output/terminal"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

// job is a command that follows a run, a batch or an evaluation until it ends or pauses.
type job struct {
	*app
	cmd  *cobra.Command
	kind api.Kind
	outcome
	detach bool
	// fresh is set when the command submits the work.
	fresh bool
	// spends is set when the command starts or resumes the work, and does not only watch it.
	spends bool
}

// begin starts or resumes the work, and gives its id.
type begin func(context.Context, *local.Session) (string, error)

// jobVerb makes a command with the flags that say what becomes of the result.
func (a *app) jobVerb(kind api.Kind, need local.Need, cmd *cobra.Command, run func(j *job, args []string) error) *cobra.Command {
	j := &job{app: a, cmd: cmd, kind: kind, spends: need == local.Work}
	j.addFlags(cmd, kind)
	if j.spends {
		cmd.Flags().BoolVar(&j.detach, "detach", false, "print the id and leave the work to a running server")
	}
	return a.dataVerb(cmd, func(cmd *cobra.Command, args []string) error {
		if kept := givenOutcome(cmd); j.detach && len(kept) > 0 {
			return fmt.Errorf("%s needs the result, which --detach does not wait for; give it to \"agentfleet %s wait\"", kept[0], kind)
		}
		if err := j.prepare(); err != nil {
			return err
		}
		return run(j, args)
	})
}

// follow begins the work, watches it, and prints the result.
func (j *job) follow(need local.Need, start begin) error {
	if j.detach {
		return j.leave(start)
	}
	session, err := j.open(j.cmd, need)
	if err != nil {
		return err
	}
	result, err := j.await(session, start)
	defer result.close()
	if closeErr := session.Close(); errors.Is(closeErr, local.ErrBroken) {
		return exitError{exitFailed, closeErr}
	} else if closeErr != nil && err == nil {
		// The result is complete and stored, so a failure to close the session must not hide it.
		j.printError(closeErr)
	}
	if err != nil {
		return err
	}
	return j.conclude(result)
}

// leave begins the work on a server, and prints its id.
func (j *job) leave(start begin) error {
	var id string
	r, err := fetch(j.app, j.cmd, local.DetachedWork, func(ctx context.Context, s *local.Session) (_ result, err error) {
		interrupted, release := j.onInterrupt(func() { os.Exit(exitLeft) })
		defer release()
		if id, err = j.begin(interrupted, s, start); err != nil || !j.json {
			return result{}, err
		}
		return j.collect(ctx, s, id)
	})
	defer r.close()
	if err != nil {
		return err
	}
	j.err.Say("To wait for it: %s", j.command("wait", id))
	if j.json {
		return r.printJSON(j.out)
	}
	j.out.Say("%s", id)
	return nil
}

func (j *job) begin(interrupted context.Context, session *local.Session, start begin) (string, error) {
	id, err := start(interrupted, session)
	if err != nil && interrupted.Err() != nil {
		list := j.command("list")
		if j.kind == api.Evaluation {
			list = j.program.With("batch", "list")
		}
		return "", exitError{exitLeft, fmt.Errorf("interrupted; to see whether anything started, run: %s", list)}
	}
	return id, err
}

func (j *job) await(session *local.Session, start begin) (result, error) {
	var exitMessage atomic.Pointer[string]
	ctx := j.cmd.Context()
	interrupted, release := j.onInterrupt(func() {
		if message := exitMessage.Load(); message != nil {
			j.err.Say("\n%s", *message)
			os.Exit(exitPaused)
		}
		os.Exit(exitLeft)
	})
	defer release()

	id, err := j.begin(interrupted, session, start)
	if err != nil {
		return result{}, err
	}
	if session.RunsWork() {
		exitMessage.Store(new(fmt.Sprintf("Left %s paused. Calls that were in flight count at their worst case, and will be made again.\n"+
			"To go on:\n  %s", id, j.resumeCommand(ctx, session, id))))
	}
	if err := j.watch(ctx, interrupted, session, id); err != nil {
		return result{}, err
	}
	r, err := j.collect(ctx, session, id)
	if err == nil && r.evaluation != nil && r.evaluation.HasSpareCap() && j.spends && interrupted.Err() == nil {
		// The cap is the whole evaluation's, so one variant's share of it is no reason to stop.
		j.fresh = false
		if err := session.Resume(ctx, j.kind, id, protocol.ResumeRequest{}); err != nil {
			return r, exitError{exitFailed, fmt.Errorf("%w\nTo go on, run: %s", err, j.resumeCommand(ctx, session, id))}
		}
		if err := j.watch(ctx, interrupted, session, id); err != nil {
			return r, err
		}
		return j.collect(ctx, session, id)
	}
	if err == nil && r.run != nil && r.run.Batch != "" && session.RunsWork() && interrupted.Err() == nil {
		err = j.awaitOverview(ctx, interrupted, session, r.run.Batch)
	}
	return r, err
}

// awaitOverview keeps the command's own fleet up if the run was its batch's last, since the overview comes next.
func (j *job) awaitOverview(ctx, interrupted context.Context, session *local.Session, id string) error {
	progress, err := session.Progress(ctx, api.Batch, id)
	if err != nil || progress.Counts.Pending > 0 || progress.Status != protocol.Running {
		return err
	}
	batch := job{app: j.app, cmd: j.cmd, kind: api.Batch}
	if err := batch.watch(ctx, interrupted, session, id); err != nil {
		return err
	}
	view, err := session.DescribeBatch(ctx, id)
	if err != nil {
		return err
	}
	defer view.Close()
	if view.Overview != nil {
		j.err.Say("The batch's overview is %s. To read the report: %s", view.Overview.Status, batch.command("report", id))
	}
	return nil
}

func (j *job) watch(ctx, interrupted context.Context, session *local.Session, id string) error {
	meter := j.err.RunMeter(j.fresh)
	if j.kind != api.Run {
		meter = j.err.BatchMeter(j.fresh, j.program)
	}
	defer meter.Stop()
	session.Away = func(cause error) { meter.Say("Waiting for the fleet to come back: %v", cause) }

	err := session.Watch(interrupted, j.kind, id, meter)
	switch {
	case err == nil:
		if meter.Latest().Awaited != nil {
			meter.Stop()
			j.linger(interrupted, session, j.kind, id)
		}
		return nil
	case interrupted.Err() == nil:
		if meter.Latest().ID == "" && !j.fresh {
			return err
		}
		return exitError{exitFailed, fmt.Errorf("%w\nTo pick %s up again, run: %s", err, id, j.command("wait", id))}
	case !session.RunsWork():
		meter.Say("Stopped watching; %s goes on.\nTo wait for it:  %s\nTo stop it:      %s",
			id, j.command("wait", id).With(givenOutcome(j.cmd)...), j.command("cancel", id))
		return exitError{code: exitLeft}
	}
	if err := session.Pause(ctx); err != nil {
		return exitError{exitFailed, err}
	}
	meter.Say("Pausing once the calls in flight have finished, since they are paid for.\nCtrl-C again exits at once.")
	var stopping errgroup.Group
	stopping.Go(session.Drain)
	stopping.Go(func() error { return session.Watch(ctx, j.kind, id, meter) })
	if err := stopping.Wait(); err != nil {
		return exitError{exitFailed, err}
	}
	return nil
}

func (j *job) command(words ...string) terminal.Command {
	return j.program.With(string(j.kind)).With(words...)
}

// resumeCommand keeps the flags that say what becomes of the result. A ticket's run is resumed through its batch.
func (j *job) resumeCommand(ctx context.Context, session *local.Session, id string) terminal.Command {
	kind := j.kind
	if kind == api.Run && !j.fresh {
		if run, err := session.Run(ctx, id); err == nil && run.Batch != "" {
			kind, id = api.Batch, run.Batch
		}
	}
	return j.program.With(string(kind), "resume", id).With(givenOutcome(j.cmd)...)
}
