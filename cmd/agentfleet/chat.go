package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"agentfleet/internal/output/terminal"
	"agentfleet/protocol"
	"agentfleet/server/local"
)

const (
	// pickedChats is how many earlier chats the picker offers.
	pickedChats = 5
	// A reopened chat prints its last shownTurns, and loads rememberedTurns into the input history.
	shownTurns, rememberedTurns = 5, 50
)

func (a *app) chat() *cobra.Command {
	c := &conversation{app: a}
	var list bool
	cmd := &cobra.Command{
		Use:     "chat [AGENT]",
		Aliases: []string{"chats"},
		Short:   "Chat with an agent, or go back to a chat by its id",
		Long:    "Chat with an agent, or go back to a chat by its id. Each line of piped input is a message.\n\n" + chatHelp,
		Example: `  agentfleet chat
  agentfleet chat sorter --max-cost 2
  agentfleet chat --continue
  echo "/run code-review the staged changes" | agentfleet chat sorter`,
		ValidArgsFunction: a.completeName(agentNames),
	}
	chats := latest(a, cmd, (*local.Session).Chats, a.out.Chats, "There are no chats yet.")
	a.dataVerb(cmd, func(cmd *cobra.Command, args []string) error {
		switch {
		case list && len(args) > 0:
			return errors.New("--list lists all chats, and takes no AGENT")
		case list:
			return chats.show(a, cmd)
		}
		c.cmd = cmd
		return c.run(append(args, "")[0])
	})
	a.addServerFilesFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.request.Model, "model", "", modelHelp)
	flags.Var(moneyFlag{&c.request.MaxCost}, "max-cost", "the cap over all the chat's turns (default "+protocol.DefaultCap.Decimal()+")")
	flags.BoolVar(&c.request.DryRun, "dry-run", false, "call no model: show each turn's prompt and a range for its cost")
	flags.BoolVar(&c.latest, "continue", false, "go back to your last chat, with AGENT if that is given")
	flags.BoolVar(&list, "list", false, "list the chats, the last used first")
	return cmd
}

func (c *conversation) run(name string) (err error) {
	ctx, release := signal.NotifyContext(c.catchHangUp(), syscall.SIGTERM)
	defer release()
	if c.session, err = c.open(c.cmd, local.Work); err != nil {
		return err
	}
	defer func() {
		if err := c.session.Close(); err != nil {
			c.printError(err)
		}
	}()
	c.input = terminal.NewInput(os.Stdin, c.err)
	if err := c.choose(ctx, name); err != nil {
		return err
	}
	c.err.ChatOpened(c.view)
	if c.input.Interactive() {
		c.err.Say("/help lists the commands. Ctrl-C cancels a turn, and Ctrl-D leaves.")
		turns, err := c.session.LastTurns(ctx, c.view, rememberedTurns)
		if err != nil {
			return err
		}
		for _, turn := range turns {
			c.input.Remember(turn.Said())
		}
		c.err.Turns(turns[max(len(turns)-shownTurns, 0):], c.view.Turns)
	}
	return c.converse(ctx)
}

// choose opens the chat that the user means: a new one with an agent, or an earlier one.
func (c *conversation) choose(ctx context.Context, name string) error {
	agents, err := c.session.Agents(ctx)
	if err != nil {
		return err
	}
	isAgent := func() bool {
		return !protocol.IsChat(name) || slices.ContainsFunc(agents, func(agent protocol.AgentInfo) bool { return agent.Name == name })
	}
	if name == "" || c.latest && isAgent() {
		if name, err = c.pick(ctx, name, agents); err != nil {
			return err
		}
	}
	if isAgent() {
		c.request.Agent, c.request.Trigger, c.request.TriggeredBy = name, protocol.TriggerCLI, userName()
		if err := c.checkShared(ctx, c.session, protocol.Submission{Agent: name, Model: c.request.Model}); err != nil {
			return err
		}
		c.view, err = c.session.StartChat(ctx, c.request)
		return err
	}
	if c.view, err = c.session.Chat(ctx, name); err != nil {
		return err
	}
	if c.request.DryRun && !c.view.DryRun || c.request.Model != "" && c.request.Model != c.view.Model {
		return fmt.Errorf("chat %s keeps the --model and --dry-run that it began with; for others, start a new one: %s",
			name, c.program.With("chat", c.view.Agent))
	}
	if c.request.MaxCost != nil {
		c.view, err = c.session.ResumeChat(ctx, name, protocol.ResumeRequest{MaxCost: c.request.MaxCost})
	}
	return err
}

// pick gives an agent's name or a chat's id, from the picker or for --continue.
func (c *conversation) pick(ctx context.Context, agent string, agents []protocol.AgentInfo) (string, error) {
	chats, err := c.session.Chats(ctx, listLimit)
	if err != nil {
		return "", err
	}
	about, err := c.session.About(ctx)
	if err != nil {
		return "", err
	}
	user := cmp.Or(about.Caller.User, userName())
	chats = slices.DeleteFunc(chats, func(chat protocol.ChatView) bool {
		return chat.Turns == 0 || cmp.Or(chat.User, chat.TriggeredBy) != user || agent != "" && chat.Agent != agent
	})
	if c.latest {
		if len(chats) == 0 {
			return "", fmt.Errorf("you have no recent chat to go back to; to see everyone's, run: %s", c.program.With("chat", "--list"))
		}
		return chats[0].ID, nil
	}
	chats = chats[:min(len(chats), pickedChats)]
	offered := slices.DeleteFunc(slices.Clone(agents), func(agent protocol.AgentInfo) bool { return !agent.Entrypoint })
	var choices []string
	for _, agent := range offered {
		choices = append(choices, agent.Name)
	}
	for _, chat := range chats {
		choices = append(choices, chat.ID)
	}
	if len(choices) == 0 {
		return "", errors.New("every agent here is a pipeline's step; add one as agents/NAME.yaml with a system_prompt, or name one from `agentfleet agent list`")
	}
	c.err.Picker(offered, chats)
	for {
		line, err := c.input.Line(ctx, "Number or name: ")
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		if number, err := strconv.Atoi(line); err == nil && number >= 1 && number <= len(choices) {
			return choices[number-1], nil
		}
		if protocol.IsChat(line) || slices.ContainsFunc(agents, func(agent protocol.AgentInfo) bool { return agent.Name == line }) {
			return line, nil
		}
		if err != nil || !c.input.Interactive() {
			return "", fmt.Errorf("no agent was chosen; name one, as in: %s", c.program.With("chat", choices[0]))
		}
		c.err.Say("Type a number from 1 to %d, or an agent's name.", len(choices))
	}
}
