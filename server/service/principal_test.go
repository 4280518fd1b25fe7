package service_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

// methodsOf lists the methods by the least role that may call them.
var methodsOf = map[protocol.Role][]string{
	protocol.Viewer: {
		"Agents", "Approvals", "Artifact", "BatchTickets", "BatchWrites", "Calls", "ChatTurns", "Compile", "Definitions", "DescribeBatch",
		"Events", "GetBatch", "GetChat", "GetRun", "ListBatches", "ListChats", "ListRuns", "OpenPipeline", "OpenWrites", "Pipeline",
		"PipelineSkip", "Pipelines", "RunWrites", "Diff", "Skills", "Spend", "StagedMark", "Subject", "TicketRuns", "Transcripts", "Workers",
		"Cases", "CompareBatches", "CorrectionChoices", "DoctorCalls", "EvaluationProgress", "GetEvaluation", "BatchFacts", "RunProgress", "SpoolBatch",
	},
	protocol.Member: {
		"CancelBatch", "CancelChatTurn", "CancelRun", "CheckDraft", "PreviewBatch", "ResumeBatch", "ResumeChat", "ResumeRun", "RetryBatch",
		"RetryRun", "Say", "StartChat", "SubmitBatch", "SubmitRun", "SubmitTickets", "CancelEvaluation", "CorrectRun", "ResumeEvaluation", "SubmitEvaluation",
		"Doctor",
	},
	protocol.Approver: {"ApplyWrite", "Decide", "RejectWrite", "SettleWrite"},
	protocol.Admin: {
		"CreateToken", "DisableSkill", "Metrics", "Outbox", "ProbeSave", "ResumeTriggered", "RevokeToken", "SaveDraft", "Tokens",
		"Backup", "Compact", "DeleteBatch", "DeleteTicket",
	},
}

// refusalFrom calls a method of a Service that has no store, so a method that goes on past its check panics.
func refusalFrom(t *testing.T, method reflect.Method, who service.Principal) (err error) {
	t.Helper()
	signature := method.Type
	if signature.NumIn() < 3 || signature.In(2) != reflect.TypeFor[service.Principal]() {
		t.Fatalf("%s does not take a context and a principal", method.Name)
	}
	arguments := []reflect.Value{reflect.ValueOf(&service.Service{}), reflect.ValueOf(t.Context()), reflect.ValueOf(who)}
	for i := len(arguments); i < signature.NumIn(); i++ {
		arguments = append(arguments, reflect.Zero(signature.In(i)))
	}
	defer func() { _ = recover() }()
	results := method.Func.Call(arguments)
	err, _ = results[len(results)-1].Interface().(error)
	return err
}

func TestEveryMethodRefusesTheRolesBelowItsOwn(t *testing.T) {
	for method := range reflect.TypeFor[*service.Service]().Methods() {
		least := slices.IndexFunc(protocol.Roles(), func(role protocol.Role) bool { return slices.Contains(methodsOf[role], method.Name) })
		if least < 0 {
			t.Errorf("add %s to methodsOf", method.Name)
			continue
		}
		if err := refusalFrom(t, method, service.Principal{}); !protocol.IsRefusal(err, protocol.Unauthorized) {
			t.Errorf("%s did not refuse the zero principal: %v", method.Name, err)
		}
		for i, role := range protocol.Roles() {
			err := refusalFrom(t, method, service.Principal{Identity: protocol.Identity{Role: role}})
			if refused := err != nil && strings.Contains(err.Error(), "needs the "+string(protocol.Roles()[least])); refused != (i < least) {
				t.Errorf("%s as a %s: %v", method.Name, role, err)
			}
		}
	}
}
