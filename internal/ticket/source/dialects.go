package source

import "regexp"

// dialect is one tracker's way of writing CSV.
type dialect struct {
	name string
	// headers lists each field's column names, folded; the first that a file has is used. A field's own
	// name is tried after them.
	headers map[string][]string
	// labelSeparator splits a cell that holds several labels.
	labelSeparator *regexp.Regexp
}

// dialects is tried whole. The one that knows the most columns reads the file, and the later wins a tie.
var dialects = []dialect{
	{
		name: "Jira CSV",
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
			"comments": {"comment", "comentario", "commentaire", "comentário", "komentarz", "kommentar"},
		},
		// A Jira label may hold a comma, but never a space.
		labelSeparator: regexp.MustCompile(`[,;]\s+`),
	},
	{
		name:           "CSV",
		headers:        map[string][]string{"sprints": {"sprint"}, "labels": {"labels", "label"}, "comments": {"comment"}},
		labelSeparator: regexp.MustCompile(`[,;]`),
	},
}
