package source

import (
	"regexp"

	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

// dialect is one tracker's way of writing a table.
type dialect struct {
	// name is the tracker, and is empty for a table that people made themselves.
	name string
	// signatures are sets of folded headers. A file that has all the headers of one set is in this dialect.
	signatures [][]string
	// needsSignature is set if the dialect's column names are too common to identify the tracker without a signature.
	needsSignature bool
	// headers lists each field's column names, folded. The first name that a file has is used, and the field's own
	// name is tried last.
	headers map[string][]string
	// planning lists the tracker's own names for planning columns, where the common names do not fit.
	planning map[planning.Role][]string
	// unfinished is a status that means done elsewhere, but not in this tracker.
	unfinished string
	// labelSeparator splits a cell that holds several labels.
	labelSeparator *regexp.Regexp
	// joinsSprints is set if a file with one sprint column may list several sprints in a cell.
	joinsSprints bool
	// clean, if set, undoes what the tracker did to a cell's text.
	clean func(field, cell string) string
	// finish, if set, fills in the fields that are derived from other columns.
	finish func(*protocol.Ticket)
	// review, if set, runs once after the whole file is read.
	review func(*collector)
}

// Every dialect is tried on a header. Among those that find a key and a title, a dialect with a matching signature
// wins, or else the dialect that knows the most columns. The later dialect wins a tie.
var dialects = []dialect{
	{
		name:           "Azure DevOps",
		needsSignature: true,
		signatures:     [][]string{{"id", "work item type"}, {"id", "iteration path"}, {"id", "area path"}},
		headers: map[string][]string{
			"key": {"id"}, "status": {"state"}, "type": {"work item type"}, "project": {"team project"},
			"sprints": {"iteration path"}, "assignee": {"assigned to"}, "labels": {"tags"},
		},
		planning: map[planning.Role][]string{
			planning.Estimate: {"story points", "effort", "size"}, planning.Due: {"due date", "target date"}, planning.Resolution: {"closed date"},
		},
		// A resolved item waits to be verified, and stays on the backlog.
		unfinished:     "resolved",
		labelSeparator: regexp.MustCompile(`;`),
		clean:          withoutHTML,
		finish:         finishAzure,
	},
	{
		name:           "GitLab",
		needsSignature: true,
		signatures:     [][]string{{"iid", "title"}, {"issue id", "title", "url"}, {"issue id", "title", "state"}},
		headers: map[string][]string{
			"key": {"iid", "issue id"}, "status": {"state"}, "sprints": {"milestone"}, "assignee": {"assignee", "assignees", "assignee username"},
		},
		planning:       map[planning.Role][]string{planning.Estimate: {"weight"}, planning.Parent: nil},
		labelSeparator: regexp.MustCompile(`,`),
		clean:          withoutFormulaGuard,
		finish:         finishGitLab,
		review:         setGitLabParents,
	},
	{
		name:           "Linear",
		needsSignature: true,
		signatures:     [][]string{{"id", "team", "title", "status"}, {"id", "cycle number"}, {"id", "cycle name"}},
		headers:        map[string][]string{"key": {"id"}, "project": {"team"}, "sprints": {"cycle name"}},
		planning:       map[planning.Role][]string{planning.Estimate: {"estimate"}, planning.Done: nil, planning.Resolution: {"completed", "canceled"}},
		labelSeparator: regexp.MustCompile(`,\s`),
		clean:          withoutFormulaGuard,
		finish:         finishLinear,
		review:         noticeArchived,
	},
	{
		name:       "Jira",
		signatures: jiraSignatures(),
		headers: withTranslations(map[string][]string{
			"key": {"issue key", "work item key"}, "title": {"summary"}, "description": {"description"}, "status": {"status"},
			"type": {"issue type", "work type", "work item type"}, "project": {"project key", "space key"},
			"sprints": {"sprint", "custom field (sprint)"}, "assignee": {"assignee"}, "labels": {"labels"}, "priority": {"priority"},
			"comments": {"comment"},
		}),
		// A Jira label may hold a comma, but never a space.
		labelSeparator: regexp.MustCompile(`[,;]\s+|;`),
		joinsSprints:   true,
		review:         reviewJira,
	},
	{
		headers: withTranslations(map[string][]string{
			"key":         {"key", "id", "clave", "chave", "clé", "klucz"},
			"description": {"description"}, "type": {"type"}, "project": {"project"}, "priority": {"priority"},
			"title":  {"title", "título", "titre", "titel", "tytuł", "titolo", "заголовок", "タイトル", "제목", "标题"},
			"status": {"status", "state"}, "sprints": {"sprint", "sprints"},
			"assignee": {"assignee", "assigned to", "assignees", "owner"}, "labels": {"labels", "label", "tags"}, "comments": {"comment", "comments"},
		}, "key"),
		labelSeparator: regexp.MustCompile(`[,;]`),
		joinsSprints:   true,
	},
}
