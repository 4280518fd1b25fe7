package api

import (
	"context"

	"agentfleet/protocol"
)

var doctorCalls = declare(route{
	id: "doctorCalls", pattern: "GET /v1/doctor", summary: "Name the models that the doctor would call", query: []parameter{modelParameter},
}, func(r request) (protocol.DoctorCalls, error) {
	return r.Service.DoctorCalls(r.ctx, r.who, r.query(modelParameter))
})

var doctor = declareWithBody(route{id: "doctor", pattern: "POST /v1/doctor", summary: "Try what a first run needs, with one tiny call to each model"},
	func(r request, body protocol.DoctorRequest) (protocol.Diagnosis, error) {
		return r.Service.Doctor(r.ctx, r.who, body)
	})

// DoctorCalls names the models that Doctor would call.
func (c *Client) DoctorCalls(ctx context.Context, model string) (protocol.DoctorCalls, error) {
	return get(ctx, c, doctorCalls.with(modelParameter, model))
}

// Doctor returns when all checks have ended. Ending ctx cancels them.
func (c *Client) Doctor(ctx context.Context, body protocol.DoctorRequest) (protocol.Diagnosis, error) {
	return post(ctx, c, doctor, body)
}
