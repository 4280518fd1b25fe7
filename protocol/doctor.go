package protocol

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

const (
	// DoctorPipeline is the name under which the doctor's runs are listed, and its calls are in the ledger.
	DoctorPipeline = "agentfleet-doctor"
	// DoctorOutputTokens is the output limit of the doctor's calls. It is the lowest that every provider takes.
	DoctorOutputTokens = 16
	// DefaultDoctorSeconds is a check's time limit.
	DefaultDoctorSeconds = 30
	// MostDoctorSeconds keeps the doctor's reply within the time that the API's client waits for one.
	MostDoctorSeconds = 90
)

// DoctorRequest asks a fleet to try what a first run needs.
type DoctorRequest struct {
	// Model is as in Submission.
	Model string `json:"model,omitempty"`
	// TimeoutSeconds limits each check; zero means DefaultDoctorSeconds.
	TimeoutSeconds int `json:"timeout_seconds,omitempty"`
	// Trigger defaults to TriggerAPI.
	Trigger Trigger `json:"trigger,omitempty"`
}

// DoctorCalls names the models that the doctor would call, once each.
type DoctorCalls struct {
	Models []string `json:"models"`
}

// Diagnosis is what the doctor found.
type Diagnosis struct {
	Checks []DoctorCheck `json:"checks"`
	// Run made the workers' checks. It is empty if none could be made.
	Run     string   `json:"run,omitempty"`
	Cost    Money    `json:"cost_usd"`
	Notices []string `json:"notices,omitempty"`
}

// Failures counts the checks that failed.
func (d Diagnosis) Failures() (count int) {
	for _, check := range d.Checks {
		if check.Status == CheckFailed {
			count++
		}
	}
	return count
}

// DoctorCheck is one thing that was tried in one place.
type DoctorCheck struct {
	Kind   CheckKind   `json:"kind"`
	Name   string      `json:"name,omitempty"`
	Status CheckStatus `json:"status"`
	// Where names the process that made the check. It is empty if none did.
	Where string `json:"where,omitempty"`
	// Detail says what was found. For a failure it includes the fix.
	Detail string `json:"detail"`
	Cost   Money  `json:"cost_usd,omitempty"`
	// Optional marks what only the built-in pipelines need, so that its lack is no failure.
	Optional bool `json:"optional,omitempty"`
}

// CheckKind is what a check is about.
type CheckKind string

// The kinds of check.
const (
	CheckDefinitions CheckKind = "definitions"
	// CheckFleet is the way to the fleet, and its workers.
	CheckFleet    CheckKind = "fleet"
	CheckRedis    CheckKind = "redis"
	CheckNATS     CheckKind = "nats"
	CheckModel    CheckKind = "model"
	CheckTracker  CheckKind = "tracker"
	CheckResource CheckKind = "resource"
	CheckMCP      CheckKind = "mcp"
	CheckCommand  CheckKind = "command"
	CheckSandbox  CheckKind = "sandbox"
)

// CheckKinds is the order in which checks are shown.
var CheckKinds = []CheckKind{
	CheckDefinitions, CheckFleet, CheckRedis, CheckNATS, CheckModel, CheckTracker, CheckResource, CheckMCP, CheckCommand, CheckSandbox,
}

// CheckoutSandbox names the check of the sandbox that a repository's commands need. The other sandbox is named ShellTool.
const CheckoutSandbox = "checkouts"

// CheckStatus is how a check ended.
type CheckStatus string

// The statuses of a check.
const (
	CheckOK     CheckStatus = "ok"
	CheckFailed CheckStatus = "failed"
	// CheckNotUsed is something that is not configured.
	CheckNotUsed CheckStatus = "not_used"
	// CheckNotTried is a check that another one's failure prevented.
	CheckNotTried CheckStatus = "not_tried"
)

// Ended gives the check with its outcome.
func (c DoctorCheck) Ended(status CheckStatus, detail string) DoctorCheck {
	c.Status, c.Detail = status, detail
	return c
}

// Try makes the check within a time limit. The function says what it found, or returns an error that has the fix.
func (c DoctorCheck) Try(ctx context.Context, limit time.Duration, try func(context.Context) (string, error)) DoctorCheck {
	late := fmt.Errorf("no answer came within %s; check that it is running, and that no firewall or proxy is in the way. "+
		"If it is only slow, raise --timeout", limit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, late)
	defer cancel()
	found, err := try(ctx)
	switch isEntry := c.Kind == CheckResource || c.Kind == CheckMCP || c.Kind == CheckCommand; {
	case err == nil:
		return c.Ended(CheckOK, found)
	case c.Optional:
		return c.Ended(CheckNotUsed, "none of your definitions needs it; "+err.Error())
	case errors.Is(context.Cause(ctx), late):
		return c.Ended(CheckFailed, late.Error())
	case isEntry && !strings.Contains(err.Error(), "tools.yaml"):
		// The errors of git and of MCP servers are passed on as they are, and have no advice of ours.
		return c.Ended(CheckFailed, err.Error()+"\nPut that right where the check ran, or correct the entry in tools.yaml.")
	}
	return c.Ended(CheckFailed, err.Error())
}

// ProcessName is how this process is known in the list of workers, and in a check's Where.
func ProcessName() string {
	host, _ := os.Hostname() // Without a host name, the process id is enough.
	return fmt.Sprintf("%s/%d", host, os.Getpid())
}
