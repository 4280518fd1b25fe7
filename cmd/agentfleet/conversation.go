package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentfleet/internal/output/terminal"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

const chatHelp = `  /run NAME [INPUT]   run a pipeline; its output joins the chat
  /pipelines          list the pipelines
  /approve            approve what the turn asks; /reject [REASON] turns it down
  /max-cost USD       set the chat's cap, and go on with a turn that it paused
  /resume             go on with a paused turn; /cancel drops it
  /quit               leave; the chat is kept`

// cancelTimeout bounds the wait for a fleet that is unreachable when Ctrl-C is pressed.
const cancelTimeout = 10 * time.Second

// conversation is the terminal's side of a chat.
type conversation struct {
	*app
	cmd     *cobra.Command
	request protocol.ChatRequest
	latest  bool

	session *local.Session
	input   *terminal.Input
	view    protocol.ChatView
	// paused is the turn that waits for the user, as it was shown.
	paused *protocol.RunView
	// watched is the turn whose outcome is yet to be shown.
	watched string
	// ran, failed and refused decide the exit code of piped input.
	ran, failed, refused bool
}

// converse takes lines until the input ends.
func (c *conversation) converse(ctx context.Context) error {
	// Without this handler, a Ctrl-C between two steps would end the process.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	var err error
	if open := c.view.OpenRun; open != "" {
		err = c.step(ctx, func(ctx context.Context) error { return c.follow(ctx, open, false) })
	}
	for err == nil {
		var line string
		if line, err = c.readLine(ctx); err == nil && line != "" {
			err = c.step(ctx, func(ctx context.Context) error { return c.handleLine(ctx, line) })
		}
	}
	back := c.program.With("chat", c.view.ID)
	if c.input.Interactive() || c.paused != nil {
		c.err.Say("\nTo go back to this chat: %s", back)
	}
	switch {
	case errors.Is(err, context.Canceled):
		return exitError{code: exitLeft}
	case !errors.Is(err, io.EOF):
		return err
	case c.input.Interactive():
		return nil
	case c.paused != nil:
		return exitError{code: exitPaused}
	case c.refused && !c.ran:
		return exitError{code: exitUsage}
	case c.refused || c.failed:
		return exitError{code: exitFailed}
	}
	return nil
}

func (c *conversation) readLine(ctx context.Context) (string, error) {
	ctx, release := signal.NotifyContext(ctx, os.Interrupt)
	defer release()
	return c.input.Line(ctx, "> ")
}

// step does one thing that Ctrl-C can cancel. It returns an error only if the conversation is over.
func (c *conversation) step(ctx context.Context, do func(context.Context) error) error {
	turn, release := signal.NotifyContext(ctx, os.Interrupt)
	defer release()
	// A server may have come or gone while the user was typing.
	err := c.session.Reconnect(turn, local.Work)
	if err == nil {
		err = do(turn)
	}
	interrupted := turn.Err() != nil && ctx.Err() == nil
	if interrupted {
		bounded, release := context.WithTimeout(ctx, cancelTimeout)
		defer release()
		err = c.cancelTurn(bounded)
	}
	switch {
	case ctx.Err() != nil || errors.Is(err, io.EOF):
		return errors.Join(ctx.Err(), err)
	case err != nil:
		c.refused = true
		if c.printError(err); c.json {
			c.printErrorJSON(exitError{exitUsage, err})
		}
	}
	if interrupted && !c.input.Interactive() {
		return context.Canceled
	}
	return nil
}

// handleLine runs the commands that control this terminal's turn, and sends any other line to the fleet.
func (c *conversation) handleLine(ctx context.Context, line string) error {
	word, rest, _ := strings.Cut(line, " ")
	switch word, rest = strings.ToLower(word), strings.TrimSpace(rest); word {
	case "/quit", "/exit":
		return io.EOF
	case "/help":
		c.err.Say("%s", chatHelp)
		return nil
	case "/approve", "/reject":
		return c.decide(ctx, word == "/approve", rest)
	case "/cancel":
		return c.cancelTurn(ctx)
	case "/resume":
		return c.resume(ctx, nil)
	case "/max-cost":
		amount, err := protocol.ParseMoney(rest)
		if err != nil {
			return err
		}
		return c.resume(ctx, &amount)
	}
	if err := c.checkTurn(ctx, line); err != nil {
		return err
	}
	reply, err := c.session.Say(ctx, c.view.ID, protocol.ChatMessage{Text: line})
	if protocol.IsRefusal(err, protocol.Conflict) && c.paused != nil {
		c.err.Say("That was not sent, since the last turn has not ended.")
		if !c.input.Interactive() {
			return io.EOF
		}
		return c.follow(ctx, c.paused.ID, false)
	}
	if err != nil {
		return err
	}
	if reply.Run == nil {
		return present(c.app, reply.Pipelines, c.out.Pipelines)
	}
	c.err.Notices(reply.Run.Notices)
	return c.follow(ctx, reply.Run.ID, word == "/run")
}

// checkTurn compares the files before each turn, since the server reloads its files for every turn.
func (c *conversation) checkTurn(ctx context.Context, line string) error {
	switch words := strings.Fields(line); {
	case strings.EqualFold(words[0], "/run") && len(words) > 1:
		return c.checkShared(ctx, c.session, protocol.Submission{Pipeline: words[1], Model: c.view.Model})
	case strings.EqualFold(words[0], "/pipelines"):
		return nil
	}
	return c.checkShared(ctx, c.session, protocol.Submission{Agent: c.view.Agent, Model: c.view.Model})
}

// decide answers the questions that were shown, and none that have been asked since.
func (c *conversation) decide(ctx context.Context, approved bool, reason string) error {
	if c.paused == nil || len(c.paused.Approvals) == 0 {
		return errors.New("nothing waits for approval")
	}
	run := *c.paused
	for _, question := range run.Approvals {
		_, err := c.session.Decide(ctx, run.ID, approved, api.Answer{Approval: question.ID, By: userName(), Reason: reason})
		// A conflict means that somebody else has answered the question meanwhile.
		if err != nil && !protocol.IsRefusal(err, protocol.Conflict) {
			return err
		}
	}
	return c.follow(ctx, run.ID, false)
}

func (c *conversation) resume(ctx context.Context, maxCost *protocol.Money) error {
	before, err := c.session.Chat(ctx, c.view.ID)
	if err != nil {
		return err
	}
	after, err := c.session.ResumeChat(ctx, c.view.ID, protocol.ResumeRequest{MaxCost: maxCost})
	switch {
	case err != nil:
		return err
	case before.OpenRun != "":
		return c.follow(ctx, before.OpenRun, false)
	case maxCost == nil:
		return errors.New("no turn is paused")
	}
	c.err.ChatOpened(after)
	return nil
}

func (c *conversation) cancelTurn(ctx context.Context) error {
	chat, err := c.session.Chat(ctx, c.view.ID)
	if err != nil {
		return err
	}
	// A turn that ended just before Ctrl-C still has its answer shown.
	id := cmp.Or(chat.OpenRun, c.watched)
	if id == "" {
		c.paused = nil
		c.err.Say("No turn is in flight.")
		return nil
	}
	if err := c.session.Cancel(ctx, api.Run, id); err != nil {
		return err
	}
	return c.show(ctx, id)
}

// follow watches a turn until it ends or pauses, and shows it. With steps set, it prints a line for each step that ends.
func (c *conversation) follow(ctx context.Context, id string, steps bool) error {
	c.watched = id
	meter := c.err.RunMeter(steps)
	var watcher api.Watcher = meter
	if !steps {
		watcher = terminal.TurnMeter{Meter: meter}
	}
	c.session.Away = func(cause error) { meter.Say("Waiting for the fleet to come back: %v", cause) }
	err := c.session.Watch(ctx, api.Run, id, watcher)
	meter.Stop()
	if err != nil {
		return err
	}
	return c.show(ctx, id)
}

func (c *conversation) show(ctx context.Context, id string) error {
	run, err := c.session.Run(ctx, id)
	if err != nil {
		return err
	}
	switch c.watched = ""; {
	case run.Status == protocol.Paused:
		c.ran, c.paused = true, &run
		c.err.TurnPaused(run)
		return present(c.app, run, func(protocol.RunView) {})
	case !run.Status.Ended():
		// Somebody else has resumed the turn.
		return c.follow(ctx, id, false)
	}
	c.ran, c.paused, c.failed = true, nil, c.failed || run.Status != protocol.Completed
	chat, err := c.session.Chat(ctx, c.view.ID)
	if err != nil {
		return err
	}
	shown := result{run: &run}
	if run.DryRun {
		transcripts, err := c.session.Transcripts(ctx, id)
		if err != nil {
			return err
		}
		shown.prompts = terminal.Prompts("", transcripts)
	}
	defer c.err.TurnEnded(run, chat)
	if c.json {
		return shown.printJSON(c.out)
	}
	c.out.Prompts(shown.prompts)
	if run.Output != "" {
		c.out.Say("%s", run.Output)
	}
	c.err.AgentSummary(run)
	c.offerArtifacts(run)
	return nil
}
