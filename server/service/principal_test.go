package service_test

import (
	"reflect"
	"slices"
	"testing"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

// reads lists the methods that change nothing. Any other method must refuse a read-only principal.
var reads = []string{
	"Agents",
	"Approvals",
	"Artifact",
	"BatchTickets",
	"BatchWrites",
	"Calls",
	"ChatTurns",
	"Compile",
	"Definitions",
	"DescribeBatch",
	"Events",
	"GetBatch",
	"GetChat",
	"GetRun",
	"ListBatches",
	"ListChats",
	"ListRuns",
	"Metrics",
	"OpenPipeline",
	"OpenWrites",
	"Pipeline",
	"PipelineSkip",
	"Pipelines",
	"RunWrites",
	"Skills",
	"Spend",
	"Subject",
	"TicketRuns",
	"Transcripts",
	"Workers",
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

func TestEveryMethodRefusesTheZeroPrincipal(t *testing.T) {
	for method := range reflect.TypeFor[*service.Service]().Methods() {
		if err := refusalFrom(t, method, service.Principal{}); !protocol.IsRefusal(err, protocol.Unauthorized) {
			t.Errorf("%s did not refuse the zero principal: %v", method.Name, err)
		}
	}
}

func TestAReadOnlyPrincipalMayOnlyRead(t *testing.T) {
	viewer := service.Principal{Access: service.ReadAccess}
	for method := range reflect.TypeFor[*service.Service]().Methods() {
		err := refusalFrom(t, method, viewer)
		if refused := protocol.IsRefusal(err, protocol.Forbidden); refused == slices.Contains(reads, method.Name) {
			t.Errorf("%s: refused is %t (%v); list a method in reads only if it changes nothing", method.Name, refused, err)
		}
	}
}
