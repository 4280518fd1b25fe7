package source

import "slices"

// translations holds Jira's headers, folded, in Spanish, French, Portuguese, Polish, German, Italian, Dutch, Russian,
// Japanese, Korean and Chinese. Cloud and Data Center differ in some, and Jira has renamed issues to work items.
var translations = map[string][]string{
	"key": {
		"clave de incidencia", "clave de la incidencia", "clave de actividad", "clé de ticket", "clé du ticket", "clé de la demande",
		"chave da item", "chave do item", "chave do ticket", "klucz zgłoszenia", "vorgangsschlüssel", "schlüssel", "chiave ticket",
		"chiave del ticket", "issuesleutel", "issue-sleutel", "issuecode", "ключ задачи", "ключ запроса", "ключ проблемы", "課題キー",
		"作業項目キー", "이슈 키", "업무 항목 키", "问题关键字", "事务关键字", "事务密钥",
	},
	"title": {
		"resumen", "résumé", "resumo", "podsumowanie", "zusammenfassung", "riepilogo", "sommario", "samenvatting", "тема", "резюме",
		"要約", "요약", "概要", "摘要",
	},
	"description": {"descripción", "descrição", "opis", "beschreibung", "descrizione", "beschrijving", "omschrijving", "описание", "説明", "설명", "描述"},
	"status":      {"estado", "état", "situação", "stato", "статус", "ステータス", "상태", "状态"},
	"type": {
		"tipo de incidencia", "tipo de actividad", "type de ticket", "type de demande", "tipo de item", "tipo do ticket", "typ zgłoszenia",
		"vorgangstyp", "tipo di ticket", "tipo ticket", "issuetype", "тип задачи", "тип запроса", "課題タイプ", "作業タイプ", "이슈 유형",
		"업무 유형", "问题类型", "事务类型",
	},
	"project": {
		"clave del proyecto", "clé de projet", "clé du projet", "chave do projeto", "klucz projektu", "projektschlüssel", "chiave progetto",
		"chiave del progetto", "projectsleutel", "projectcode", "ключ проекта", "プロジェクトキー", "プロジェクト キー", "프로젝트 키", "项目关键字",
	},
	"sprints": {"спринт", "スプリント", "스프린트", "冲刺"},
	"assignee": {
		"persona asignada", "responsable", "personne assignée", "responsável", "osoba przypisana", "zugewiesene person", "bearbeiter",
		"assegnatario", "uitvoerder", "toegewezen persoon", "исполнитель", "担当者", "담당자", "经办人",
	},
	"labels": {"etiquetas", "étiquettes", "rótulos", "categorias", "etykiety", "stichwörter", "etichette", "метки", "ラベル", "레이블", "标签"},
	"priority": {
		"prioridad", "priorité", "prioridade", "priorytet", "priorität", "priorità", "prioriteit", "приоритет", "優先度", "우선 순위",
		"우선순위", "优先级",
	},
	"comments": {
		"comentario", "comentarios", "commentaire", "comentário", "comentar", "komentarz", "kommentar", "commento", "opmerking", "комментарий",
		"コメント", "댓글", "评论",
	},
}

// withTranslations adds the translated names to the headers of every field but the excepted ones.
func withTranslations(headers map[string][]string, except ...string) map[string][]string {
	for field, names := range translations {
		if !slices.Contains(except, field) {
			headers[field] = slices.Concat(headers[field], names)
		}
	}
	return headers
}

// jiraSignatures lists the names of the key's column, which only Jira uses.
func jiraSignatures() (signatures [][]string) {
	for _, name := range append([]string{"issue key", "work item key"}, translations["key"]...) {
		signatures = append(signatures, []string{name})
	}
	return signatures
}
