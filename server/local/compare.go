package local

import (
	"context"
	"fmt"
	"strings"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/server/service/fingerprint"
)

// Difference is what a command's workspace has, and the server that the command uses would ignore.
type Difference struct {
	Files config.Problems
	// Repository says which two repositories differ. It is empty if none do.
	Repository string
}

// Compare finds the parts of the session's workspace that the server would ignore in a run of the submission, or in
// any run if the submission names nothing. Only the names of the pipeline or agent and of the model are sent.
func (s *Session) Compare(ctx context.Context, work protocol.Submission) (Difference, error) {
	if s.own != nil {
		return Difference{}, nil
	}
	target, model := plan.Target{Name: work.Name, Pipeline: work.Pipeline, Agent: work.Agent}, work.Model
	// The server uses its own provider keys, so the keys in this environment must not affect the choice of model.
	ours := plan.Definitions(s.options.Workspace(), target, plan.Options{Model: model, Getenv: func(string) string { return "" }})
	if !plan.IsOwn(ours) {
		return Difference{}, nil
	}
	servers, err := s.Definitions(ctx, service.DefinitionsQuery{Name: target.Name, Pipeline: target.Pipeline, Agent: target.Agent, Model: model})
	if protocol.IsRefusal(err, protocol.NotFound) {
		return Difference{}, protocol.Refuse(protocol.Invalid,
			"the server at %s is too old to say whether its files are yours; upgrade it, or run with --use-server-files", s.Address.URL)
	} else if err != nil {
		return Difference{}, err
	}
	anyRun := target == plan.Target{}
	difference := Difference{Files: plan.Unshared(ours, servers, !anyRun)}
	if plan.InOtherRepository(ours, servers) && (anyRun || plan.ReadsRepository(servers)) && !s.hasCloneOf(ctx, ours.Repository) {
		where := "the server's " + servers.Repository.Path
		if ours.Repository.Machine != servers.Repository.Machine {
			where += ", on another machine"
		}
		difference.Repository = fmt.Sprintf("the repository here is %s, and tools would read %s", ours.Repository.Path, where)
	}
	return difference, nil
}

// hasCloneOf reports whether the server's repository holds the same work as ours, so that tools may read either.
func (s *Session) hasCloneOf(ctx context.Context, ours protocol.Repository) bool {
	servers, err := s.Definitions(ctx, service.DefinitionsQuery{Fingerprint: true})
	return err == nil && servers.Repository.Fingerprint != "" && servers.Repository.Fingerprint == fingerprint.Repository(ctx, ours)
}

// CheckShared refuses a run for which the fleet would use other files or another repository than the workspace's.
func (s *Session) CheckShared(ctx context.Context, work protocol.Submission) error {
	difference, err := s.Compare(ctx, work)
	var lines, ways []string
	for _, problem := range difference.Files {
		lines = append(lines, problem.String())
	}
	if difference.Repository != "" {
		lines = append(lines, difference.Repository)
	}
	if len(lines) == 0 {
		return err
	}
	if len(difference.Files) > 0 {
		ways = append(ways, "copy the files to the server's workspace")
	}
	if s.options.Settings.Server != "" {
		ways = append(ways, `run here and not on the server, with --server ""`)
	} else {
		ways = append(ways, "restart the server as this user, or stop it")
	}
	return protocol.Refuse(protocol.Invalid,
		"nothing was started, since the server at %s would not use what is here:\n  %s\nTo use yours, %s.\nTo use the server's, add --use-server-files.",
		s.Address.URL, strings.Join(lines, "\n  "), strings.Join(ways, ", or "))
}
