// Package tool has the types that all tools share. Package builtin has the built-in tools, and package program and
// worker/tool those of tools.yaml. A tool's caller sees to grants, approvals, the write journal and the audit.
package tool

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"agentfleet/protocol"
)

// Scope is what the tools of one step may reach.
type Scope struct {
	Toolbox *protocol.Toolbox
	Grant   protocol.Grant
	// Ticket is nil in a run on plain input.
	Ticket *protocol.Ticket
	// Submitted is when the run, or its batch, was started.
	Submitted time.Time
	// Checkouts is nil if the toolbox has no git resource.
	Checkouts Checkouts
	// Relist asks MCP servers for their tools again, since an open connection does not show that its server still answers.
	Relist bool
}

// Checkouts gives one step the files of its run's git resources.
type Checkouts interface {
	// Open gives a resource as the run has it now. The files are shared with other runs, unless the tool means to change them.
	Open(ctx context.Context, resource string, toChange bool) (Checkout, error)
	// Installation gives what the resource's setup has installed.
	Installation(ctx context.Context, resource string) (Installation, error)
}

// Checkout is two working trees: Dir has the run's files, and Base those of the base commit, whose rules say what is ignored.
type Checkout struct{ Dir, Base string }

// Installation is what a repository's commands need beside its files.
type Installation struct {
	// Files are those that setup added to the checkout, and Home is the home folder that it left.
	Files, Home string
	// Scratch is a folder of the step's own, on a file system that can hold a command's changes.
	Scratch string
}

// Finder finds tools. It is safe for concurrent use.
type Finder interface {
	// List returns the tools that the scope's grant names, in a stable order.
	List(ctx context.Context, scope Scope) ([]Tool, error)
	// Find returns one tool, bound to the scope's resources. It does not ask whether the grant names
	// it, since a tool pipeline may use tools that its caller cannot.
	Find(ctx context.Context, scope Scope, name string) (Tool, error)
}

// Tool is a tool that is ready to run.
type Tool struct {
	Name, Description string
	// Parameters is the JSON Schema of its arguments, which are always an object.
	Parameters json.RawMessage
	Effect     protocol.Effect
	// Approval is set when a person must allow each use.
	Approval bool
	// Resource is the kind of thing that the tool reaches, for the audit.
	Resource string
	// Outside is set when the tool reads or changes something other than the run's own records.
	Outside bool
	// AlsoReads marks a write whose answer depends on the state of the outside, as a shell command's does.
	AlsoReads bool
	// Composite marks a tool pipeline, which acts only through Call.Inner. Its own Effect does not count.
	Composite bool
	// Check says what is wrong with arguments, in words that let a model correct them.
	Check func(arguments json.RawMessage) error
	// Run applies the tool's own timeout, and stops when ctx ends. Its errors are shown to the model.
	Run func(ctx context.Context, call Call) (Output, error)
}

// AnyObject is the Parameters of a tool that declares none.
const AnyObject = `{"type":"object"}`

// Call is one use of a tool.
type Call struct {
	Arguments json.RawMessage
	// ByModel is set when a model made the call and reads the answer. In a tool step or a tool pipeline
	// nobody judges the answer, and later steps read its fields.
	ByModel bool
	// Seen holds the versions of the files that the caller had read or written before the call.
	Seen protocol.FileVersions
	// Repeated is set when this same call may have been made before, by a worker that died or in an earlier attempt.
	Repeated bool
	// Inner runs a tool for the named step of a tool pipeline. A pipeline that gets an error from it
	// must stop and return that error, wrapped with %w. The pipeline may be run again from its start,
	// and Inner then answers from the record.
	Inner func(ctx context.Context, step, tool string, arguments json.RawMessage) (Output, error)
}

// Output is a tool's answer.
type Output struct {
	// Text is valid UTF-8 of at most protocol.MaxOutputBytes. It is JSON when Structured is set.
	Text       string
	Structured bool
	// Artifact, with Name and Content, and Draft are for the caller to save.
	Artifact *protocol.Artifact
	Draft    protocol.Draft
	// Saw is for the caller to save too, even beside an error, and to give to later calls as Seen.
	Saw protocol.FileVersions
	// MadeChange is set by a tool with AlsoReads when this call changed something, and so counts as a plain write.
	MadeChange bool
}

// ErrCutOff is wrapped by the error of a tool that was started and did not report how it ended: it
// timed out, was killed or lost its connection.
var ErrCutOff = errors.New("it was cut off")

// MissingError means that this worker lacks a program, a folder or a variable that a tool needs. Nothing
// was run, and every ticket would fail in the same way, so the work is paused.
type MissingError struct{ Message string }

func (e *MissingError) Error() string { return e.Message }
