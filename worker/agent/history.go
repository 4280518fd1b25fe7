package agent

import (
	"cmp"
	"context"
	"slices"

	"agentfleet/protocol"
)

// history sorts the entries since a step's last restart into conversations. Each has the number of the attempt that opened it.
// An attempt works on its own conversation, unless a rewind moves it to another.
type history struct {
	entries map[int][]protocol.Entry
	movedTo map[int]int
	// refused holds the prefixes that were refused in earlier attempts.
	refused map[protocol.Prefix]bool
	// tooLong holds the conversations that have outgrown the context window.
	tooLong map[int]bool
	// newVerdict is set if a person has settled a write since the last message or rewind.
	newVerdict bool
	// writes are the step's own.
	writes []protocol.ToolWrite
}

func (a *Attempt) transcript() protocol.Transcript {
	return protocol.Transcript{Step: a.Lease.Task.Step, Entries: slices.Concat(a.Lease.Earlier, a.Lease.Transcript)}
}

func (a *Attempt) readHistory() history {
	transcript := a.transcript()
	h := history{
		entries: map[int][]protocol.Entry{}, movedTo: map[int]int{}, refused: map[protocol.Prefix]bool{}, tooLong: map[int]bool{},
		writes: transcript.Writes(),
	}
	for _, entry := range sinceLastPart(transcript.SinceRestart()) {
		switch number := h.conversationOf(entry.Attempt); {
		case entry.Verdict != nil:
			h.newVerdict = true
		case entry.Rewind != nil:
			number = entry.Rewind.Conversation
			h.movedTo[entry.Attempt], h.newVerdict = number, false
			h.entries[number] = firstMessages(h.entries[number], entry.Rewind.Messages)
		case entry.Refused != nil:
			h.tooLong[number] = h.tooLong[number] || entry.TooLong
			h.refused[*entry.Refused] = h.refused[*entry.Refused] || entry.Attempt < a.Lease.Task.Attempt
		default:
			h.entries[number] = append(h.entries[number], entry)
			h.newVerdict = h.newVerdict && entry.Message == nil
		}
	}
	return h
}

// sinceLastPart leaves out the conversations about earlier parts of a batch, which have ended.
func sinceLastPart(entries []protocol.Entry) []protocol.Entry {
	for i, entry := range slices.Backward(entries) {
		if entry.Part != nil {
			return entries[i+1:]
		}
	}
	return entries
}

func (h history) conversationOf(attempt int) int { return cmp.Or(h.movedTo[attempt], attempt) }

// firstMessages keeps the first count messages, and the other entries up to the next message.
func firstMessages(entries []protocol.Entry, count int) []protocol.Entry {
	for i, entry := range entries {
		if entry.Message == nil {
			continue
		}
		if count--; count < 0 {
			return entries[:i]
		}
	}
	return entries
}

// load rebuilds the attempt's conversation from the transcript.
func (a *Attempt) load() {
	a.history, a.read = a.readHistory(), len(a.Lease.Transcript)
	a.switchTo(a.history.conversationOf(a.Lease.Task.Attempt))
}

// switchTo makes a conversation the current one, in memory only.
func (a *Attempt) switchTo(number int) {
	var elsewhere, before []protocol.ToolWrite
	for _, write := range a.history.writes {
		if a.history.conversationOf(write.Attempt) != number {
			elsewhere = append(elsewhere, write)
		} else if write.Attempt < a.Lease.Task.Attempt && !write.AlsoReads {
			// A shell's command is left out, since an agent runs the same one again to see what has changed.
			before = append(before, write)
		}
	}
	a.elsewhere = slices.Concat(elsewhere, a.Lease.Shared)
	a.conv, a.journal = conversation{number: number, attempt: a.Lease.Task.Attempt}, newJournal(slices.Concat(a.scanned, a.elsewhere, before))
	for _, entry := range a.history.entries[number] {
		a.addEntry(entry)
	}
}

// rewind makes the attempt go on from a prefix. The transcript only points at the prefix, so no message is saved twice.
func (a *Attempt) rewind(ctx context.Context, to protocol.Prefix) error {
	if err := a.Lease.Note(context.WithoutCancel(ctx), protocol.Entry{Rewind: &to}); err != nil {
		return err
	}
	a.load()
	return nil
}
