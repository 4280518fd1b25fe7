package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"agentfleet/internal/store/txn"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

// prepareRepositories fetches the step's repositories. Every step waits for a writable one to pass its check on the base
// commit, so that a repository on which no change could pass pauses the work before any money is spent.
func (a *Attempt) prepareRepositories(ctx, leased context.Context) error {
	preparing, release := untilHalted(ctx, leased)
	defer release()
	if name, git := a.Snapshot.Toolbox.WritableRepository(); git != nil && !a.Lease.Run.DryRun {
		if _, err := a.checkouts.Installation(preparing, name); err != nil {
			return err
		}
	}
	for _, name := range a.scope().Grant.Resources {
		if a.Snapshot.Toolbox.Resources[name].Git != nil {
			if _, err := a.checkouts.Open(preparing, name, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// untilHalted is for work that costs no money and can take long, so that a worker which drains does not wait for it.
func untilHalted(ctx, leased context.Context) (_ context.Context, release func()) {
	both, cancel := context.WithCancel(leased)
	stop := context.AfterFunc(ctx, cancel)
	return both, func() { stop(); cancel() }
}

// repository is nil unless the step has the repository that its run may change.
func (a *Attempt) repository() *protocol.Git {
	name, git := a.Snapshot.Toolbox.WritableRepository()
	if !slices.Contains(a.scope().Grant.Resources, name) {
		return nil
	}
	return git
}

// readCheckout brings the step's checkout up to date, since a parallel step may have changed it. edited says whether
// this step has.
func (a *Attempt) readCheckout(ctx context.Context) (_ protocol.Change, edited bool, _ error) {
	if a.repository() == nil {
		return protocol.Change{}, false, nil
	}
	edit, edited, err := a.Lease.Checkout(ctx)
	a.checkouts.Use(edit)
	return edit.Change, edited, err
}

// runOnCheckout runs a tool, and gives the edit that it made. A tool whose edit cannot be kept has failed.
func (a *Attempt) runOnCheckout(ctx context.Context, found tool.Tool, call tool.Call) (tool.Output, *protocol.Edit, error) {
	output, failure := found.Run(ctx, call)
	edit, err := a.checkouts.Capture(ctx)
	switch {
	case a.repository() != nil && (errors.Is(failure, syscall.ENOSPC) || errors.Is(err, syscall.ENOSPC)):
		// The model could do nothing about it, so the work pauses and the call is made again.
		return tool.Output{}, nil, &tool.MissingError{Message: "the disk of worker.cache_dir is full; make room there, or lower worker.cache_gb"}
	case failure != nil:
		return output, nil, failure
	case err != nil:
		return tool.Output{}, nil, fmt.Errorf("no file was changed: %w", err)
	}
	return output, edit, nil
}

// checkoutNote starts what an agent is told of its checkout, after its input.
const checkoutNote = "\n\nAbout the checkout: "

func (a *Attempt) describeCheckout(ctx context.Context) (string, error) {
	const mostNamed = 50
	change, _, err := a.readCheckout(ctx)
	git := a.repository()
	if git == nil {
		return "", nil
	}
	note := fmt.Sprintf("%sa change counts only if `%s` passes on it. If you change files, that check is run for you when you finish.",
		checkoutNote, humanize.Command(git.Check))
	if change.IsEmpty() {
		return note + " No file differs from the base commit.", err
	}
	var files []string
	for _, file := range change.Files {
		files = append(files, fmt.Sprintf("%s (%s)", file.Path, file.Status))
	}
	if note += " These files differ from the base commit already: " + sanitize.List(files, mostNamed) + "."; change.Check != nil {
		note += " On them, the check " + change.Check.Ending + "."
	}
	return note, err
}

const checkFailed = "The work is not done: `%s` %s on a fresh checkout with your change. Mend the cause, and then finish again. " +
	"Do not weaken a test or the check. If you cannot mend it, undo your change and say why.\n\nIts output:\n%s"

// check runs the repository's check if the step has changed the checkout, and reports whether the ending stands. An agent
// that says it is done is sent back to work by a failure. Any other ending only has the result recorded.
func (a *Attempt) check(ctx, leased context.Context, ending *Ending) (stands bool, err error) {
	claimsDone := a.Lease.Task.Agent != "" && ending.Status == protocol.Completed
	err = txn.Retrying(func() error {
		change, edited, err := a.readCheckout(ctx)
		if stands = !edited || change.IsEmpty() || change.Passed() || change.Check != nil && !claimsDone; stands || err != nil {
			return err
		}
		result, err := a.runCheck(ctx, leased)
		if err != nil {
			return err
		}
		var message *protocol.Message
		if stands = result.Passed || !claimsDone; !stands {
			output := shorten(result.Output, a.resultRoom(1))
			message = a.objection(ending, protocol.PurposeCheck, fmt.Sprintf(checkFailed, humanize.Command(result.Command), result.Ending, output))
		}
		return a.Lease.SaveCheck(context.WithoutCancel(ctx), result, message)
	})
	return stands, err
}

func (a *Attempt) runCheck(ctx, leased context.Context) (protocol.CheckResult, error) {
	checking, stop := untilHalted(ctx, leased)
	defer stop()
	bounded, release := a.timeRoom().bound(checking)
	defer release()
	return a.checkouts.Check(bounded)
}

// objection makes the message that sends an agent back to work. It answers the finish tool, if that ended the work.
func (a *Attempt) objection(ending *Ending, purpose protocol.Purpose, text string) *protocol.Message {
	if ending.finishCall != "" {
		return &protocol.Message{Role: protocol.RoleTool, CallID: ending.finishCall, IsError: true, Purpose: purpose, Text: text}
	}
	return &protocol.Message{Role: protocol.RoleUser, Purpose: purpose, Text: text}
}

// outOfRounds fails an attempt whose check has failed too often. Another attempt would only add rounds, so the failure is final.
func (a *Attempt) outOfRounds() error {
	failed := a.conv.failedChecks
	if git := a.repository(); git == nil || len(failed) < git.CheckRounds {
		return nil
	}
	last := failed[len(failed)-1]
	return &failedError{final: true, message: fmt.Sprintf("the check, `%s`, still %s in round %d of %[3]d (check_rounds), so nothing is staged",
		humanize.Command(last.Command), last.Ending, len(failed))}
}

// dropFailedEdits takes back what an earlier attempt of a tool step did to the checkout, since this attempt does all of it again.
func (a *Attempt) dropFailedEdits(ctx context.Context) error {
	err := txn.Retrying(func() error {
		_, edited, err := a.readCheckout(ctx)
		if err != nil || !edited || len(a.Lease.Transcript) > 0 {
			return err
		}
		return a.Lease.DropEdits(ctx)
	})
	if protocol.IsRefusal(err, protocol.Conflict) {
		return &failedError{message: err.Error(), final: true}
	}
	return err
}
