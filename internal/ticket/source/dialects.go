package source

import (
	"regexp"

	"agentfleet/protocol"
)

// dialect is one tracker's way of writing a table.
type dialect struct {
	// name is the tracker, and is empty for a table that people made themselves.
	name string
	// signs are sets of folded headers, any one of which shows that a file is in this dialect.
	signs [][]string
	// needsSigns is set where the headers are words too common to tell the tracker by.
	needsSigns bool
	// headers lists each field's column names, folded; the first that a file has is used. A field's own
	// name is tried after them.
	headers map[string][]string
	// labelSeparator splits a cell that holds several labels.
	labelSeparator *regexp.Regexp
	// joinsSprints is set where a lone sprint column may list several in a cell.
	joinsSprints bool
	// clean undoes what the tracker did to a cell's text. It may be nil.
	clean func(field, cell string) string
	// finish fills in what follows from the other columns. It may be nil.
	finish func(*protocol.Ticket)
	// review looks over the whole file once it is read. It may be nil.
	review func(*collector)
}

// dialects is tried whole. Of those that find a key and a title, one whose signs a file has reads it, or else
// the one that knows the most columns. The later wins a tie.
var dialects = []dialect{
	{
		name:       "Azure DevOps",
		needsSigns: true,
		signs:      [][]string{{"id", "work item type"}, {"id", "iteration path"}, {"id", "area path"}},
		headers: map[string][]string{
			"key": {"id"}, "status": {"state"}, "type": {"work item type"}, "project": {"team project"},
			"sprints": {"iteration path"}, "assignee": {"assigned to"}, "labels": {"tags"},
		},
		labelSeparator: regexp.MustCompile(`;`),
		clean:          withoutHTML,
		finish:         finishAzure,
	},
	{
		name:       "GitLab",
		needsSigns: true,
		signs:      [][]string{{"iid", "title"}, {"issue id", "title", "url"}, {"issue id", "title", "state"}},
		headers: map[string][]string{
			"key": {"iid", "issue id"}, "status": {"state"}, "sprints": {"milestone"}, "assignee": {"assignee", "assignees", "assignee username"},
		},
		labelSeparator: regexp.MustCompile(`,`),
		clean:          withoutFormulaGuard,
		finish:         finishGitLab,
	},
	{
		name:           "Linear",
		needsSigns:     true,
		signs:          [][]string{{"id", "team", "title", "status"}, {"id", "cycle number"}, {"id", "cycle name"}},
		headers:        map[string][]string{"key": {"id"}, "project": {"team"}, "sprints": {"cycle name"}},
		labelSeparator: regexp.MustCompile(`,\s`),
		clean:          withoutFormulaGuard,
		finish:         finishLinear,
		review:         noticeArchived,
	},
	{
		name:  "Jira",
		signs: [][]string{{"issue key"}, {"work item key"}},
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
