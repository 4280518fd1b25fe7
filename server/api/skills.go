package api

import (
	"context"
	"net/http"
	"net/url"

	"agentfleet/protocol"
)

func (h handler) listSkills(w http.ResponseWriter, r *http.Request) error {
	skills, err := h.Service.Skills(r.Context(), caller(r))
	if err != nil {
		return err
	}
	return replyPageOf(w, r, skills)
}

func (h handler) disableSkill(disabled bool) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		skill, err := h.Service.DisableSkill(r.Context(), caller(r), r.PathValue("name"), disabled)
		if err != nil {
			return err
		}
		return reply(w, http.StatusOK, skill)
	}
}

// Skills lists the server's skills with their records.
func (c *Client) Skills(ctx context.Context) ([]protocol.SkillInfo, error) {
	return all[protocol.SkillInfo](ctx, c, "/v1/skills")
}

// DisableSkill switches a skill off, or on again.
func (c *Client) DisableSkill(ctx context.Context, name string, disabled bool) (protocol.SkillInfo, error) {
	verb := "/enable"
	if disabled {
		verb = "/disable"
	}
	return post[protocol.SkillInfo](ctx, c, "/v1/skills/"+url.PathEscape(name)+verb, struct{}{})
}
