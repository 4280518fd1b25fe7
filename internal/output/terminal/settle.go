package terminal

import (
	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// UnknownWrites prints an ended run's writes that have no known outcome, each with the commands that settle it.
func (s Screen) UnknownWrites(run protocol.RunView, transcripts []protocol.Transcript, program Command) {
	if !run.Status.Ended() {
		return
	}
	for _, write := range protocol.UnknownWrites(transcripts) {
		settle := program.With("run", "settle", run.ID, "--write", write.Write)
		s.Say("\nThe outcome of %s in step %s is unknown.", visible(write.Tool), write.Step)
		s.arguments(write.Arguments)
		s.Say("  Check whether it took effect, then say so:\n  %s\n  %s", settle.With("--happened"), settle.With("--did-not-happen"))
	}
}

// Settled prints the verdict that is on record for a write.
func (s Screen) Settled(settled protocol.Settled, program Command) {
	s.Say("On record: %s", visible(humanize.Verdict(*settled.Verdict)))
	if !settled.Retried && !settled.Verdict.Happened {
		s.Say("The run was not retried. To see whether the write is still to be made: %s", program.With("run", "show", settled.Run))
	}
}
