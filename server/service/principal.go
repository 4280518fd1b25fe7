package service

import "agentfleet/protocol"

// Principal is the caller of a Service method. The zero Principal may do nothing.
type Principal struct {
	// Name says who is calling. It is recorded with an approval or a verdict that names nobody else.
	Name   string
	Access Access
	// Local is set for a browser on the server's own machine.
	Local bool
}

// Access is what a principal may do. Each level includes the levels before it.
type Access int

// The levels of access.
const (
	NoAccess Access = iota
	ReadAccess
	FullAccess
)

// Process is the principal of calls that a process makes for itself, such as reading the metrics.
var Process = Principal{Name: "this process", Access: FullAccess}

// Trigger is the principal of calls that triggers make, once they have checked a request's signature.
var Trigger = Principal{Name: "a trigger", Access: FullAccess}

// Require returns a refusal if the principal has less than the given access. This is the only check of rights.
// Every Service method starts with it, and a handler may also call it early, to avoid reading a request's body.
func (p Principal) Require(access Access) error {
	switch {
	case p.Access >= access:
		return nil
	case p.Access == NoAccess:
		return protocol.Refuse(protocol.Unauthorized, `the token is missing or wrong; send the server's token as "Authorization: Bearer TOKEN"`)
	}
	return protocol.Refuse(protocol.Forbidden, "this token is read-only, so it can change and start nothing")
}
