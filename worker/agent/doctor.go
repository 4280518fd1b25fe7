package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"slices"
	"time"

	"agentfleet/config"
	"agentfleet/internal/store"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin"
	"agentfleet/internal/tool/sandbox"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// doctorStep makes one of the doctor's checks. It never pauses its run or leaves the step to another worker, since
// what this worker lacks is the answer. A failed check is a partial result, which unlike a failed one keeps its output.
func (a *Attempt) doctorStep(ctx, leased context.Context) (Ending, error) {
	var check protocol.DoctorCheck
	err := json.Unmarshal([]byte(a.Lease.Task.Input), &check)
	if err != nil {
		return Ending{}, err
	}
	check.Where = "worker " + protocol.ProcessName()
	if check.Kind == protocol.CheckModel {
		check, err = a.tryModel(ctx, leased, check)
	} else {
		trying, release := untilHalted(ctx, leased)
		defer release()
		check = check.Try(trying, a.timeRoom().left, func(ctx context.Context) (string, error) { return a.tryTool(ctx, check) })
		err = halted(ctx, leased)
	}
	if err != nil {
		return Ending{}, err
	}
	output, err := json.Marshal(check)
	result := protocol.Result{Status: protocol.Completed, Output: string(output)}
	if check.Status == protocol.CheckFailed {
		result.Status, result.Error = protocol.Partial, check.Detail
	}
	return Ending{Result: result}, err
}

// tryModel makes one call under a hold. Any reply will do, even one that the output limit has cut off.
func (a *Attempt) tryModel(ctx, leased context.Context, check protocol.DoctorCheck) (protocol.DoctorCheck, error) {
	if slices.ContainsFunc(a.Lease.Transcript, func(entry protocol.Entry) bool { return entry.Call != nil }) {
		return check.Ended(protocol.CheckFailed, "the worker that made the call has stopped; look at its log, and run the doctor again"), nil
	}
	a.agent = a.Snapshot.Agents[a.Lease.Task.Agent]
	request := model.Request{Model: a.agent.Model, Lone: true, LastTurn: true, NewKey: true, Messages: []protocol.Message{
		{Role: protocol.RoleSystem, Text: "This is a test of the connection."}, {Role: protocol.RoleUser, Text: "Answer with the word OK."},
	}}
	var err error
	request.MaxOutputTokens, err = a.Lease.Reserve(ctx, reservationFor(&request, request.Messages, math.MaxInt64))
	if limit, ok := errors.AsType[*store.LimitError](err); ok {
		budgets, err := accounts.Budgets(ctx, a.Store.DB)
		return check.Ended(protocol.CheckFailed, limit.Advise(protocol.Pause{Cause: limit.Cause, Reason: limit.Reason()}, budgets, false).Reason), err
	} else if err != nil {
		return check, err
	}

	var settlement store.Settlement
	check = check.Try(leased, a.timeRoom().left, func(ctx context.Context) (string, error) {
		start := time.Now()
		reply, err := a.Models.Call(ctx, request)
		settlement = a.settlement(&reply, classOf(err, context.Cause(ctx)), time.Since(start), math.MaxInt64)
		return "it answered in " + humanize.Duration(settlement.Took), err
	})
	// A refusal of the doctor's call must not slow other work's calls to the model.
	settlement.Refused, settlement.Block = false, 0
	return check, cmp.Or(a.Lease.Settle(context.WithoutCancel(ctx), settlement), context.Cause(leased))
}

// tryTool runs no tool, and changes nothing outside the worker's own temporary folders.
func (a *Attempt) tryTool(ctx context.Context, check protocol.DoctorCheck) (found string, _ error) {
	toolbox, name := &a.Snapshot.Toolbox, check.Name
	switch resource := toolbox.Resources[name]; {
	case check.Kind == protocol.CheckMCP:
		tools, err := a.Tools.List(ctx, tool.Scope{Toolbox: toolbox, Grant: protocol.Grant{Tools: []string{name + ".*"}}, Relist: true})
		return "it lists " + humanize.Count(len(tools), "tool"), err
	case check.Kind == protocol.CheckCommand:
		path, err := config.FindProgram(toolbox.Commands[name].Program)
		return path + " is there, and was not run", errors.Join(err, config.CheckVariables(toolbox.Commands[name].Env, os.Getenv))
	case check.Kind == protocol.CheckResource && resource.Git != nil:
		return a.checkouts.Try(ctx, name)
	case check.Kind == protocol.CheckResource:
		_, err := builtin.Missing(ctx, tool.Scope{Toolbox: toolbox, Grant: protocol.Grant{Resources: []string{name}}}, nil)
		return "the folder " + resource.Path + " is there", err
	case check.Kind == protocol.CheckSandbox && name == protocol.CheckoutSandbox:
		return "a command ran in namespaces of its own", a.checkouts.TryIsolation(ctx)
	case check.Kind == protocol.CheckSandbox:
		return "a confined command ran", sandbox.Try(ctx, toolbox.Resources)
	}
	return "", errors.New("this worker does not know the check; run the same version of agentfleet everywhere")
}
