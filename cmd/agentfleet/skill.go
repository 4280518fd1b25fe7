package main

import (
	"context"

	"github.com/spf13/cobra"

	"agentfleet/protocol"
	"agentfleet/server/local"
)

func (a *app) skill() *cobra.Command {
	list := listing[protocol.SkillInfo]{
		need: local.Records, get: (*local.Session).Skills, text: a.out.Skills,
		none: "There are no skills. A skill is a file skills/NAME/SKILL.md.",
	}.verb(a, &cobra.Command{
		Use:     "list",
		Short:   "List the skills with their triggers and their record",
		Example: "  agentfleet skill list",
	})
	return group(&cobra.Command{Use: "skill", Aliases: []string{"skills"}, Short: "List skills, and switch them off and on"}, list,
		a.switchSkill("disable", "Keep a skill out of the conversations that open from now on", true),
		a.switchSkill("enable", "Let a disabled skill join prompts again", false))
}

func (a *app) switchSkill(name, about string, disabled bool) *cobra.Command {
	return a.dataVerb(&cobra.Command{
		Use: name + " NAME", Short: about, Example: "  agentfleet skill " + name + " migrations",
		ValidArgsFunction: a.completeName(skillNames),
	}, func(cmd *cobra.Command, args []string) error {
		return show(a, cmd, local.Switch, func(ctx context.Context, s *local.Session) (protocol.SkillInfo, error) {
			return s.DisableSkill(ctx, args[0], disabled)
		}, func(skill protocol.SkillInfo) { a.out.Say("The skill %s is %sd.", skill.Name, name) })
	})
}
