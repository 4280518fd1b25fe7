package source

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"

	"agentfleet/internal/text/option"
	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/gitlab"
	"agentfleet/internal/ticket/jira"
	"agentfleet/internal/ticket/markup"
	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

func extra(t *protocol.Ticket, names ...string) string { return cmp.Or(ticket.Extra(*t, names...)...) }

// withoutHTML turns HTML cells into text. A title is never HTML, although it may mention tags, so titles are not changed.
func withoutHTML(field, cell string) string {
	if (field == "description" || field == "fields" || field == "comments") && markup.IsHTML(cell) {
		return markup.HTML(cell)
	}
	return cell
}

var formulaGuard = regexp.MustCompile(`^'[-+=@>∑√∏<＜＞≤≥＝≠±÷×]`)

// withoutFormulaGuard drops the apostrophe that keeps a spreadsheet from taking text for a formula.
func withoutFormulaGuard(_, cell string) string {
	if cell[0] == '\'' && formulaGuard.MatchString(cell) {
		return cell[1:]
	}
	return cell
}

// wholeNumber undoes the 4.0 that data tools write for 4.
func wholeNumber(text string) string { return strings.TrimSuffix(text, ".0") }

func finishAzure(t *protocol.Ticket) {
	t.Key = wholeNumber(t.Key)
	root, _, _ := strings.Cut(cmp.Or(extra(t, "Area Path"), cmp.Or(t.Sprints...)), `\`)
	t.Project = cmp.Or(t.Project, root)
	// An Azure DevOps bug has repro steps in place of a description.
	t.Description = cmp.Or(t.Description, extra(t, "Repro Steps"))
}

func finishGitLab(t *protocol.Ticket) {
	t.Key = wholeNumber(t.Key)
	project, key := gitlab.Locate(t.URL)
	t.Project = cmp.Or(t.Project, project)
	if strings.HasSuffix(key, "#"+t.Key) {
		t.Key = key
	}
	t.Type = cmp.Or(t.Type, cmp.Or(ticket.LabelTypes(t.Labels)...))
	// A display name may contain a comma but a username may not, so the usernames show whether there are several people.
	if usernames := ticket.Extra(*t, "Assignee Username"); usernames == nil || strings.Contains(usernames[0], ",") {
		ticket.Assign(t, strings.Split(t.Assignee, ", "))
	}
}

// setGitLabParents finds each parent by its ID, because its IID does not say which project or group it is in.
func setGitLabParents(into *collector) {
	if into.scheme.Mapped[planning.Parent] != nil {
		return
	}
	tickets, keys := into.file.Tickets, map[string]string{}
	for i := range tickets {
		keys[extra(&tickets[i], "ID")] = tickets[i].Key
	}
	for i := range tickets {
		t := &tickets[i]
		id, number := extra(t, "Parent ID"), wholeNumber(extra(t, "Parent IID"))
		switch {
		case id != "" && keys[id] != "":
			t.Parent = keys[id]
		case !isNumber(number):
		case id != "" && strings.EqualFold(t.Type, "issue") && strings.Contains(t.Project, "/"):
			// The parent of an issue is an epic, which belongs to a group.
			t.Parent = path.Dir(t.Project) + "&" + number
		default:
			t.Parent = strings.TrimRight(t.Key, "0123456789") + number
		}
	}
}

func finishLinear(t *protocol.Ticket) {
	if number := extra(t, "Cycle Number"); t.Sprints == nil && number != "" {
		t.Sprints = []string{"Cycle " + wholeNumber(number)}
	}
	t.Type = cmp.Or(t.Type, cmp.Or(ticket.LabelTypes(t.Labels)...))
}

// noticeArchived explains why there are more tickets than on the board: Linear exports archived tickets too.
func noticeArchived(into *collector) {
	var archived []string
	for i := range into.file.Tickets {
		if t := &into.file.Tickets[i]; extra(t, "Archived") != "" {
			archived = append(archived, t.Key)
		}
	}
	into.noticeAbout(archived, "archived tickets count here, though boards hide them ("+
		into.names.Set(option.Skip, "'has(ticket.fields.Archived)'")+" skips them)")
}

// jiraExportLimit is where Jira's export stops unless the site has raised it.
const jiraExportLimit = 1000

func reviewJira(into *collector) {
	if len(into.file.Tickets) == jiraExportLimit {
		into.notice(fmt.Sprintf("Jira stops an export at %d tickets, %s; if there are more, %s", jiraExportLimit, maybeOnePage, joinPages))
	}
	var attachments []string
	for _, column := range into.file.Columns {
		if planning.RoleOf(column.Header) == planning.Attachments {
			attachments = append(attachments, column.Header)
		}
	}
	linkToJira(into.file.Tickets, attachments)
}

// attachmentCell matches DATE;AUTHOR;NAME;ADDRESS.
var attachmentCell = regexp.MustCompile(`^[^;\n]*;[^;\n]*;.*;(https?://\S+/(?:secure/attachment|attachment/content)/\d+\S*)$`)

// linkToJira infers each ticket's URL from the attachments, which are the only cells of a Jira table that name the
// site. No URL is set if the attachments name different sites.
func linkToJira(tickets []protocol.Ticket, attachments []string) {
	browse := ""
	for _, t := range tickets {
		for _, cell := range ticket.Extra(t, attachments...) {
			parts := attachmentCell.FindStringSubmatch(cell)
			if parts == nil {
				continue
			}
			site := jira.BrowseURL(parts[1], "")
			if browse != "" && site != browse {
				return
			}
			browse = site
		}
	}
	for i, t := range tickets {
		if browse != "" && t.URL == "" && projectKey.MatchString(t.Key) {
			tickets[i].URL, tickets[i].URLInferred = browse+t.Key, true
		}
	}
}
