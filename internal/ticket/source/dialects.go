package source

import (
	"regexp"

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
		labelSeparator: regexp.MustCompile(`,`),
		clean:          withoutFormulaGuard,
		finish:         finishGitLab,
	},
	{
		name:           "Linear",
		needsSignature: true,
		signatures:     [][]string{{"id", "team", "title", "status"}, {"id", "cycle number"}, {"id", "cycle name"}},
		headers:        map[string][]string{"key": {"id"}, "project": {"team"}, "sprints": {"cycle name"}},
		labelSeparator: regexp.MustCompile(`,\s`),
		clean:          withoutFormulaGuard,
		finish:         finishLinear,
		review:         noticeArchived,
	},
	{
		name:       "Jira",
		signatures: [][]string{{"issue key"}, {"work item key"}},
		// Jira translates its headers: after English come Spanish, French, Portuguese, Polish and German.
		headers: map[string][]string{
			"key": {
				"issue key", "work item key", "clave de incidencia", "clé de ticket", "chave da item", "klucz zgłoszenia",
				"vorgangsschlüssel", "schlüssel",
			},
			"title":       {"summary", "resumen", "résumé", "resumo", "podsumowanie", "zusammenfassung"},
			"description": {"description", "descripción", "descrição", "opis", "beschreibung"},
			"status":      {"status", "estado", "état"},
			"type": {
				"issue type", "work type", "work item type", "tipo de incidencia", "type de ticket", "tipo de item",
				"typ zgłoszenia", "vorgangstyp",
			},
			"project": {
				"project key", "space key", "clave del proyecto", "clé de projet", "chave do projeto", "klucz projektu",
				"projektschlüssel",
			},
			"sprints":  {"sprint", "custom field (sprint)"},
			"assignee": {"assignee", "persona asignada", "personne assignée", "responsável", "osoba przypisana", "bearbeiter"},
			"labels":   {"labels", "etiquetas", "étiquettes", "etykiety", "stichwörter"},
			"priority": {"priority", "prioridad", "priorité", "prioridade", "priorytet", "priorität"},
			"comments": {"comment", "comentario", "comentarios", "commentaire", "comentário", "komentarz", "kommentar"},
		},
		// A Jira label may hold a comma, but never a space.
		labelSeparator: regexp.MustCompile(`[,;]\s+|;`),
		joinsSprints:   true,
		review:         reviewJira,
	},
	{
		headers: map[string][]string{
			"key": {"key", "id"}, "status": {"status", "state"}, "sprints": {"sprint"},
			"assignee": {"assignee", "assigned to"}, "labels": {"labels", "label", "tags"}, "comments": {"comment"},
		},
		labelSeparator: regexp.MustCompile(`[,;]`),
		joinsSprints:   true,
	},
}
