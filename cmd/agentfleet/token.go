package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"agentfleet/config"
	"agentfleet/protocol"
	"agentfleet/server/local"
)

func (a *app) token() *cobra.Command {
	list := listing[protocol.TokenInfo]{
		need: local.Records, get: (*local.Session).Tokens, text: a.out.Tokens,
		none: "Nobody has a token of their own. To make one: agentfleet token create NAME --role member --team TEAM",
	}.verb(a, &cobra.Command{Use: "list", Short: "List people's tokens, with their roles and teams", Example: "  agentfleet token list"})
	revoke := a.dataVerb(&cobra.Command{
		Use: "revoke NAME", Short: "End a person's token and its sign-ins, at once", Example: "  agentfleet token revoke ana",
	}, func(cmd *cobra.Command, args []string) error {
		return show(a, cmd, local.Records, func(ctx context.Context, s *local.Session) (protocol.TokenInfo, error) {
			return s.RevokeToken(ctx, args[0])
		}, func(token protocol.TokenInfo) {
			a.out.Say("The token of %s is revoked, and its sign-ins have ended. Work that it started goes on.", token.Name)
		})
	})
	return group(&cobra.Command{Use: "token", Aliases: []string{"tokens"}, Short: "Give people tokens of their own, each with a role and a team"},
		a.createToken(), list, revoke)
}

func (a *app) createToken() *cobra.Command {
	var request protocol.TokenRequest
	var expires string
	cmd := a.dataVerb(&cobra.Command{
		Use:   "create NAME",
		Short: "Make a person's token, and print it once",
		Long: `Make a person's token, and print it once. Each role has the rights of those before it:

  viewer    reads the team's work
  member    starts and steers the team's work
  approver  answers approvals, and posts or rejects writes
  admin     manages tokens, and sees all teams`,
		Example: "  agentfleet token create ana --role approver --team shop\n  agentfleet token create ci --role member --team shop --expires 90d",
	}, func(cmd *cobra.Command, args []string) (err error) {
		if request.Name = args[0]; request.Role == "" {
			return errors.New("say what the token may do, with --role viewer, member, approver or admin")
		}
		if cmd.Flags().Changed("expires") {
			if request.ExpiresAt, err = parseExpiry(expires, time.Now()); err != nil {
				return err
			}
		}
		return show(a, cmd, local.Switch, func(ctx context.Context, s *local.Session) (protocol.NewToken, error) {
			return s.CreateToken(ctx, request)
		}, func(token protocol.NewToken) {
			a.out.Say("%s", token.Token)
			a.err.TokenCreated(token.TokenInfo)
		})
	})
	flags := cmd.Flags()
	flags.StringVar((*string)(&request.Role), "role", "", "the `ROLE`: viewer, member, approver or admin")
	flags.StringVar(&request.Team, "team", "", "the `TEAM` whose work the token sees and starts; an admin needs none")
	flags.StringVar(&expires, "expires", "", "end the token after a `TIME` such as 90d, or after a UTC day such as 2027-03-31 (default: never)")
	var roles []cobra.Completion
	for _, role := range protocol.Roles() {
		roles = append(roles, string(role))
	}
	must(cmd.RegisterFlagCompletionFunc("role", cobra.FixedCompletions(roles, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func parseExpiry(text string, now time.Time) (time.Time, error) {
	if life, err := config.ParseDuration(text); err == nil && life > 0 {
		return now.Add(life).Truncate(time.Millisecond), nil
	}
	if lastDay, err := time.Parse(time.DateOnly, text); err == nil {
		return lastDay.AddDate(0, 0, 1), nil
	}
	if instant, err := time.Parse(time.RFC3339, text); err == nil {
		return instant, nil
	}
	return time.Time{}, fmt.Errorf("--expires must be a time such as 90d or 12h, or a day such as 2027-03-31, not %.40q", text)
}
