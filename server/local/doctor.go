package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"agentfleet/internal/ticket/tracker"
	"agentfleet/protocol"
	"agentfleet/server"
)

const (
	thisCommand = "this command"
	// answerPatience is how long a fleet may take over a request that only reads its workspace.
	answerPatience = 10 * time.Second
)

// Doctor has the fleet try what a first run needs, and adds what only the command can try. announce gets the models
// before they are called. If no fleet did its part, the error says why, and the diagnosis has that as a failed check.
func Doctor(ctx context.Context, options server.Options, request protocol.DoctorRequest, announce func(models []string)) (protocol.Diagnosis, error) {
	limit := time.Duration(request.TimeoutSeconds) * time.Second
	var diagnosis protocol.Diagnosis
	session, err := Open(ctx, Work, options)
	own := err == nil && session.RunsWork()
	// The command reads tickets with its own credentials, and the fleet posts with the fleet's.
	trackers := make(chan []protocol.DoctorCheck, 1)
	if own {
		close(trackers)
	} else {
		go func() { trackers <- tracker.Try(ctx, os.Getenv, thisCommand, limit) }()
	}
	if err == nil {
		diagnosis, err = session.diagnose(ctx, request, announce)
		err = errors.Join(err, session.Close())
	}
	if err != nil && len(diagnosis.Checks) == 0 {
		diagnosis.Checks = withoutFleet(ctx, options, limit, err)
	}
	diagnosis.Checks = append(<-trackers, diagnosis.Checks...)
	for i, check := range diagnosis.Checks {
		if own && check.Where != "" {
			diagnosis.Checks[i].Where = thisCommand
		}
	}
	slices.SortStableFunc(diagnosis.Checks, func(a, b protocol.DoctorCheck) int {
		return slices.Index(protocol.CheckKinds, a.Kind) - slices.Index(protocol.CheckKinds, b.Kind)
	})
	return diagnosis, err
}

func (s *Session) diagnose(ctx context.Context, request protocol.DoctorRequest, announce func(models []string)) (protocol.Diagnosis, error) {
	// A fleet that is away is a finding, so the client must not wait for it to come back.
	s.Relocate = nil
	asking, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	calls, err := s.DoctorCalls(asking, request.Model)
	switch {
	case err != nil && asking.Err() != nil:
		return protocol.Diagnosis{}, fmt.Errorf("%s did not answer within %s; check the server setting, and the server's log", s.Address.URL, answerPatience)
	case protocol.IsRefusal(err, protocol.NotFound):
		return protocol.Diagnosis{}, fmt.Errorf("the server at %s is too old for the doctor; upgrade it", s.Address.URL)
	case protocol.IsRefusal(err, protocol.Unavailable):
		return protocol.Diagnosis{}, fmt.Errorf("%w; check the server setting, and that the server and its Redis are running", err)
	case err != nil:
		return protocol.Diagnosis{}, err
	}
	// The comparison only adds a notice, so its failure is left out.
	difference, _ := s.Compare(asking, protocol.Submission{Model: request.Model})
	announce(calls.Models)
	diagnosis, err := s.Doctor(ctx, request)
	if err == nil && len(diagnosis.Checks) == 0 {
		return diagnosis, fmt.Errorf("%s does not answer as agentfleet does; check the server setting", s.Address.URL)
	}
	if len(difference.Files) > 0 {
		diagnosis.Notices = append(diagnosis.Notices, "the server's files were tried, and yours differ from them:\n"+difference.Files.Error())
	}
	return diagnosis, err
}

// withoutFleet tries Redis and NATS from here, since they may be why no server runs.
func withoutFleet(ctx context.Context, options server.Options, limit time.Duration, cause error) []protocol.DoctorCheck {
	checks := []protocol.DoctorCheck{{Kind: protocol.CheckFleet, Where: thisCommand, Status: protocol.CheckFailed, Detail: cause.Error()}}
	if !options.Settings.Embedded() {
		checks = append(checks, options.TryServers(ctx, thisCommand, limit)...)
	}
	for _, kind := range []protocol.CheckKind{protocol.CheckDefinitions, protocol.CheckModel, protocol.CheckResource, protocol.CheckMCP, protocol.CheckSandbox} {
		checks = append(checks, protocol.DoctorCheck{Kind: kind}.Ended(protocol.CheckNotTried, "it needs the fleet"))
	}
	return checks
}
