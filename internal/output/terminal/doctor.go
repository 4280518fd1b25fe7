package terminal

import (
	"strings"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// DoctorCalls announces the calls that the doctor is about to make.
func (s Screen) DoctorCalls(models []string) {
	if len(models) > 0 {
		s.Say("Making one paid call, of at most %d output tokens, to %s%s.",
			protocol.DoctorOutputTokens, onlyIf(len(models) > 1, "each of "), strings.Join(models, ", "))
	}
}

// Diagnosis prints a row for each check. A failure's words follow the table, where they are not cut short.
func (s Screen) Diagnosis(diagnosis protocol.Diagnosis) {
	rows := newTable("CHECK", "RESULT", "WHERE", "COST", "DETAIL")
	var failures []protocol.DoctorCheck
	for _, check := range diagnosis.Checks {
		result, detail := strings.ReplaceAll(string(check.Status), "_", " "), check.Detail
		if check.Status == protocol.CheckFailed {
			result, detail, failures = "FAILED", "", append(failures, check)
		}
		rows.add(checkName(check), result, check.Where, onlyIf(check.Cost > 0, check.Cost.String()), detail)
	}
	rows.print(s)
	for _, check := range failures {
		s.Say("\n%s failed%s:", checkName(check), onlyIf(check.Where != "", " in "+check.Where))
		s.quote(check.Detail)
	}
	verdict := "All is well."
	if len(failures) > 0 {
		verdict = humanize.Count(len(failures), "check") + " failed."
	}
	s.Say("\n%s%s", verdict, onlyIf(diagnosis.Cost > 0, " The calls cost "+diagnosis.Cost.String()+", and are in the ledger under "+protocol.DoctorPipeline+"."))
}

func checkName(check protocol.DoctorCheck) string {
	return strings.TrimSpace(string(check.Kind) + " " + check.Name)
}
