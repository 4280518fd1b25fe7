package planning

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// filler holds what only the whole file can tell.
type filler struct {
	Scheme
	byRole    map[Role][]Column
	linking   []Column
	directory directory
	// orders holds the orders that each column's dates prove, and fileOrder those of all columns.
	orders    map[string]order
	fileOrder order
	// unread holds examples of the cells that gave no value, by the notice that explains why.
	unread map[string][]string
}

// Fill derives the planning fields that the tickets lack from their extra fields, which stay as they are. It needs
// the whole file, to turn ids into keys and to tell the day from the month. A cell that cannot be read gives a notice.
func (s Scheme) Fill(tickets []protocol.Ticket) (notices []string) {
	if s.OnlyMapped && len(s.Mapped) == 0 {
		return nil
	}
	f := filler{Scheme: s, byRole: map[Role][]Column{}, orders: map[string]order{}, unread: map[string][]string{}}
	f.survey(tickets)
	for i := range tickets {
		if len(s.Mapped) > 0 || s.Given[tickets[i].Key] != GivenAll {
			f.fill(&tickets[i])
		}
	}
	const shown = 3
	for _, cause := range slices.Sorted(maps.Keys(f.unread)) {
		notices = append(notices, cause+": "+sanitize.List(f.unread[cause], shown))
	}
	return notices
}

// slashedDate is a cheap first test for a JSON string whose date may show the file's order.
var slashedDate = regexp.MustCompile(`^"\d\d?[-/]\d\d?[-/](?:\d\d|\d{4})[" ,]`)

func (f *filler) survey(tickets []protocol.Ticket) {
	for _, t := range tickets {
		for name, raw := range t.Fields {
			proved := f.orders[name]
			if slashedDate.Match(raw) {
				proved |= readDate(strings.Trim(string(raw), `"`)).proves()
			}
			f.orders[name], f.fileOrder = proved, f.fileOrder|proved
		}
	}
	for _, c := range f.Columns(slices.Collect(maps.Keys(f.orders))) {
		f.byRole[c.Role] = append(f.byRole[c.Role], c)
		if c.Role.Field() == string(Links) {
			f.linking = append(f.linking, c)
		}
	}
	if f.linking != nil || f.byRole[Parent] != nil {
		f.directory = newDirectory(tickets, f.byRole[ID])
	}
}

// cells gives the texts that a ticket has in the columns.
func cells(t protocol.Ticket, columns []Column) (texts []string) {
	for _, c := range columns {
		for _, text := range ticket.Texts(t.Fields[c.Name]) {
			// An object is a script's own data, and no cell.
			if text = strings.TrimSpace(text); text != "" && !strings.HasPrefix(text, `{"`) {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

func (f *filler) fill(t *protocol.Ticket) {
	if f.Mapped[Done] != nil || !f.OnlyMapped && f.Given[t.Key] == 0 {
		t.Done = f.done(*t)
	}
	for _, cell := range cells(*t, f.byRole[Estimate]) {
		t.Points = cmp.Or(t.Points, Points(cell))
		if t.Points == nil && !nothing.has(cell) {
			f.note("points that are not a number of 0 or more were left empty", *t)
		}
	}
	t.Created, t.Due = f.day(*t, t.Created, Created), f.day(*t, t.Due, Due)
	f.setParent(t)
	f.addLinks(t)
	if t.Attachments == nil {
		for _, cell := range cells(*t, f.byRole[Attachments]) {
			t.Attachments = append(t.Attachments, fileNames(cell)...)
		}
	}
}

// note names the ticket and not the cell, whose text may be restricted or hold a secret.
func (f *filler) note(cause string, t protocol.Ticket) {
	if keys := f.unread[cause]; len(keys) == 0 || keys[len(keys)-1] != t.Key {
		f.unread[cause] = append(keys, t.Key)
	}
}

func (f *filler) done(t protocol.Ticket) bool {
	progress := Progress{Status: t.Status, Category: cmp.Or(cells(t, f.byRole[Category])...), Resolution: cmp.Or(cells(t, f.byRole[Resolution])...)}
	if strings.EqualFold(t.Status, f.Unfinished) {
		progress.Status = ""
	}
	if f.Mapped[Done] != nil {
		progress = Progress{}
	}
	for _, cell := range cells(t, f.byRole[Done]) {
		if done, stated := answer(cell); stated {
			return done
		}
		if readDate(cell) != (date{}) {
			progress.Resolution = cell
		}
	}
	return progress.Done()
}

func (f *filler) day(t protocol.Ticket, known string, role Role) string {
	for _, c := range f.byRole[role] {
		if known != "" {
			break
		}
		cell := cmp.Or(cells(t, []Column{c})...)
		d := readDate(cell)
		switch known = d.in(cmp.Or(f.orders[c.Name], f.fileOrder)); {
		case known != "" || nothing.has(cell):
		case d == date{}:
			f.note(fmt.Sprintf("dates in %.60q that cannot be read were left empty; write them like 2026-03-31", c.Name), t)
		default:
			f.note(fmt.Sprintf("dates in %.60q were left empty, because the file does not show whether the day or the month comes first; "+
				"write them like 2026-03-31", c.Name), t)
		}
	}
	return known
}

func (f *filler) setParent(t *protocol.Ticket) {
	for _, cell := range cells(*t, f.byRole[Parent]) {
		if t.Parent != "" {
			return
		}
		if links, _ := f.directory.links(t.Key, cell, protocol.RelatesTo); links != nil && links[0].Key != t.Key {
			t.Parent = links[0].Key
		}
	}
}

func (f *filler) addLinks(t *protocol.Ticket) {
	for _, c := range f.linking {
		kind := protocol.LinkType(c.Role)
		if c.Role == Links {
			kind = ""
			if own := RoleOf(c.Name); own != Links && own.Field() == string(Links) {
				kind = protocol.LinkType(own)
			}
		}
		for _, cell := range cells(*t, []Column{c}) {
			links, whole := f.directory.links(t.Key, cell, kind)
			t.Links = append(t.Links, links...)
			if !whole && kind == protocol.BlockedBy {
				f.note(fmt.Sprintf("some blockers in %.60q are neither keys nor ids of tickets in this file, so they are not links", c.Name), *t)
			}
		}
	}
	t.Links = DistinctLinks(t.Key, t.Links)
}
