package web

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"html/template"
	"sync"
	"time"

	"agentfleet/internal/output/report"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

const (
	// smallBatch is a size that can be read whole at every change.
	smallBatch = 500
	// A large batch's digest is reused for reuseFactor times as long as it took to read, so rereading takes at most a fifth of a core.
	reuseFactor = 4
	// digestLife bounds the age of a digest that is not final, since tickets and writes can change while their counts stay the same.
	digestLife    = time.Minute
	keptDigests   = 8
	shownFindings = 30
)

// digest is what filters and findings need of all of a batch's tickets.
type digest struct {
	of       progress
	readAt   time.Time
	took     time.Duration
	rows     []digestRow
	kinds    []findingKind
	briefing briefing
	// openWrites counts the tickets whose write is still to be decided. It was read at stagedMark.
	openWrites int
	stagedMark int64
}

// briefing is what the report says of the batch as a whole.
type briefing struct {
	FirstScreen, Agenda template.HTML
	// OverviewRun is set once the overview has started, and RetryOverview if that run ended without completing.
	OverviewRun   string
	RetryOverview bool
}

type progress struct {
	status protocol.Status
	counts protocol.Counts
	cost   protocol.Money
	// ended is in microseconds, since equal times need not compare equal.
	ended     int64
	corrected int
}

type digestRow struct {
	// searched is the key and the title, as searchable gives them.
	key, searched string
	status        protocol.Status
}

type findingKind struct {
	Title    string
	Findings []finding
	// More counts the findings that are left to the report.
	More int
}

type finding struct {
	report.TicketGroup
	ID string
}

// digestSlot holds the digest of one batch. Its lock makes concurrent viewers share one read.
type digestSlot struct {
	sync.Mutex
	digest *digest
}

func (s *Site) digestOf(ctx context.Context, who service.Principal, batch protocol.BatchView) (*digest, error) {
	slot, now := &digestSlot{}, progress{batch.Status, batch.Counts, batch.Cost, batch.EndedAt.UnixMicro(), batch.Corrected}
	if known, found, _ := s.digests.PeekOrAdd(batch.ID, slot); found {
		slot = known
		s.digests.Get(batch.ID) // Get marks the slot as recently used.
	}
	mark, err := s.Service.StagedMark(ctx, who, batch.ID)
	if err != nil {
		return nil, err
	}
	slot.Lock()
	defer slot.Unlock()
	if kept := slot.digest; kept != nil {
		age := time.Since(kept.readAt)
		final := batch.Status == protocol.Completed && kept.openWrites == 0
		current := kept.of == now && (final || age < digestLife) && (kept.openWrites == 0 || kept.stagedMark == mark)
		if current || batch.Counts.Total > smallBatch && age < reuseFactor*kept.took {
			return kept, nil
		}
	}
	// The read outlives its request, so that a browser that times out on a very large batch finds the digest when it retries.
	fresh, err := s.readDigest(context.WithoutCancel(ctx), who, batch.ID)
	if err != nil {
		return nil, err
	}
	fresh.of, fresh.stagedMark, slot.digest = now, mark, fresh
	return fresh, nil
}

func (s *Site) readDigest(ctx context.Context, who service.Principal, id string) (*digest, error) {
	d, start := &digest{}, time.Now()
	batch, err := s.Service.SpoolBatch(ctx, who, id)
	if err != nil {
		return nil, err
	}
	defer batch.Close()
	groups, err := report.DigestOf(batch)
	d.rows = make([]digestRow, 0, batch.Tickets.Len())
	for t := range batch.Tickets.All() {
		if d.rows = append(d.rows, rowOf(t)); t.Write != nil && t.Write.Status.Open() {
			d.openWrites++
		}
	}
	if err := cmp.Or(err, batch.Err()); err != nil {
		return nil, err
	}
	if o := batch.Overview; o != nil && o.Run != "" {
		d.briefing.OverviewRun, d.briefing.RetryOverview = o.Run, o.Status.Ended() && o.Status != protocol.Completed
	}
	d.briefing.FirstScreen, d.briefing.Agenda, err = groups.Briefing.HTML("/runs/")
	d.add("Verdicts", groups.Verdicts)
	d.add("Since the last scan", groups.Changes)
	d.add("Rule checks", groups.Rules)
	d.add("Failures", groups.Failures)
	d.readAt, d.took = time.Now(), time.Since(start)
	return d, err
}

// rowOf gives the ticket the status under which its batch counts it.
func rowOf(t protocol.TicketView) digestRow {
	if !t.Status.Ended() {
		t.Status = protocol.Pending
	}
	return digestRow{key: t.Key, searched: searchable(t.Key + " " + t.Title), status: t.Status}
}

func (d *digest) add(title string, groups []report.TicketGroup) {
	if len(groups) == 0 {
		return
	}
	shown := min(len(groups), shownFindings)
	kind := findingKind{Title: title, More: len(groups) - shown}
	for _, group := range groups[:shown] {
		kind.Findings = append(kind.Findings, finding{TicketGroup: group, ID: fmt.Sprintf("%.5x", sha256.Sum256([]byte(title+group.Label)))})
	}
	d.kinds = append(d.kinds, kind)
}

type findingsPart struct {
	Batch      string
	OpenWrites int
	Kinds      []findingChoices
	briefing
}

// findingChoices is a findingKind under a filter.
type findingChoices struct {
	Title   string
	Choices []findingChoice
	More    int
}

// findingChoice counts the tickets that its link shows. The link of the current finding takes that finding off the filter.
type findingChoice struct {
	choice
	ID  string
	Bar []segment
}

func (d *digest) findingChoices(batch string, filter ticketFilter) (kinds []findingChoices) {
	chosen, shown := filter.Finding, map[string]bool{}
	filter.Finding = ""
	for _, position := range d.matching(filter) {
		shown[d.rows[position].key] = true
	}
	for _, kind := range d.kinds {
		choices := findingChoices{Title: kind.Title, More: kind.More}
		for _, f := range kind.Findings {
			c, next := choice{Label: errorText(f.Label), Current: f.ID == chosen}, filter
			for _, key := range f.Keys {
				if shown[key] {
					c.Count++
				}
			}
			if !c.Current {
				next.Finding = f.ID
			}
			c.Link = next.link(batch)
			choices.Choices = append(choices.Choices, findingChoice{c, f.ID, []segment{{Class: f.Tone, Width: percent(c.Count, len(d.rows))}}})
		}
		kinds = append(kinds, choices)
	}
	return kinds
}

func (v *visit) findingsOf(batch protocol.BatchView) (*findingsPart, error) {
	digest, err := v.site.digestOf(v.Context(), v.who, batch)
	if err != nil {
		return nil, err
	}
	filter := v.ticketFilter()
	part := &findingsPart{Batch: batch.ID, OpenWrites: digest.openWrites, Kinds: digest.findingChoices(batch.ID, filter)}
	// Someone who filters or turns a page wants the tickets, which the briefing would push off the screen.
	if filter == (ticketFilter{}) && v.page().Offset == 0 {
		part.briefing = digest.briefing
	}
	return part, nil
}

func (v *visit) findings() error {
	batch, err := v.site.Service.GetBatch(v.Context(), v.who, v.PathValue("id"))
	if err != nil {
		return err
	}
	part, err := v.findingsOf(batch)
	if err != nil {
		return err
	}
	return v.render(frame{Template: "findings", Title: "Findings of " + batch.ID, Section: "batches"}, part)
}
