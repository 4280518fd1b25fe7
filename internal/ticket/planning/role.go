package planning

import (
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Role is what a column or a custom field says about the plan.
type Role string

// The roles that fill a ticket's field have the field's name. A column of links of one type has that type as its role.
const (
	Done        Role = "done"
	Estimate    Role = "points"
	Created     Role = "created"
	Due         Role = "due"
	Parent      Role = "parent"
	Links       Role = "links"
	Attachments Role = "attachments"
	// Category and Resolution show whether a ticket is done.
	Category   Role = "category"
	Resolution Role = "resolution"
	// ID is the number by which Jira's other columns refer to a ticket.
	ID Role = "id"
)

// Mappable lists the roles that users can give to a column.
func Mappable() []Role {
	return []Role{
		Done, Estimate, Created, Due, Parent, Links, Attachments,
		Role(protocol.BlockedBy), Role(protocol.Blocks), Role(protocol.Duplicates), Role(protocol.DuplicatedBy), Role(protocol.RelatesTo),
	}
}

// Field names the ticket's field that a column with this role fills. The name is empty if there is none.
func (r Role) Field() string {
	switch r {
	case Done, Category, Resolution:
		return string(Done)
	case Estimate, Created, Due, Parent, Attachments, "":
		return string(r)
	case ID:
		return ""
	default:
		return string(Links)
	}
}

// meaning is a role, and a rank among the names for that role. The lowest rank that has a value is used.
type meaning struct {
	role Role
	rank int
}

// CategoryNames are the names of the column that holds the category of a ticket's status.
var CategoryNames = []string{
	ticket.StatusCategory, "State Category", "Categoría de estado", "Catégorie d'état", "Categoria do status", "Kategoria statusu",
	"Statuskategorie", "Categoria stato", "Statuscategorie", "Категория статуса", "ステータス カテゴリ", "ステータスカテゴリ", "상태 범주", "状态类别",
}

// columns holds the names that mean the same in every tracker, in their plain form.
var columns = func() map[string]meaning {
	byName := map[string]meaning{}
	for role, names := range map[Role]string{
		Done: `done, is done, completed, complete, finished, closed, hecho, completado, terminado, concluído, feito, terminé, fait, erledigt,
			fertig, zrobione, gotowe, resolved, resuelta, resolvido, résolu, résolue, rozwiązane`,
		Category: strings.Join(CategoryNames, ","),
		Resolution: `resolution, resolución, resolução, lösung, rozwiązanie, risoluzione, oplossing, resolutie, решение, резолюция, 解決状況, 해결책, 해결,
			解决结果, 解决方案`,
		Estimate: `story points, story point estimate, story point, points, sp, pts, puntos de historia, estimación de puntos de historia, puntos,
			pontos de história, pontos da história, estimativa de pontos de história, pontos, points d'effort, points de story,
			estimation du story point, story-point-schätzung, story-punkte, punkte, punkty historyjki, punkty, punti storia, punti, storypunten,
			ストーリー ポイント, ストーリー ポイントの見積もり, 스토리 포인트, 스토리 포인트 추정치, 故事点, 故事点数`,
		Created: `created, created at, created on, created date, date created, creation date, created at (utc), creada, creado, fecha de creación,
			criado, criada, criado em, data de criação, création, créé, créée, créé le, date de création, erstellt, erstellt am, erstellungsdatum,
			utworzono, utworzone, utworzony, data utworzenia, creato, creata, creati, data di creazione, aangemaakt, gemaakt, создано, создана,
			дата создания, 作成日, 만듦, 생성됨, 생성일, 创建日期, 已创建, 创建时间`,
		Due: `due, due date, due on, due at, due by, date due, deadline, fecha de vencimiento, fecha de entrega, fecha límite, vencimiento,
			data limite, data de entrega, data de vencimento, data para ficar pronto, prazo, date d'échéance, échéance, date limite, fälligkeitsdatum,
			fällig, fällig am, fälligkeit, termin, termin wykonania, termin realizacji, data di scadenza, scadenza, vervaldatum, einddatum,
			срок исполнения, срок выполнения, срок, 期限, 기한, 마감일, 到期日, 截止日期`,
		Parent: `parent key, parent issue key, clave principal, chave pai, chave do pai, clé parent, clé du parent, übergeordneter schlüssel,
			klucz nadrzędny, klucz elementu nadrzędnego, 親キー, 상위 키, 상위 항목 키,
			parent, parent issue, parent id, parent ticket, parent task, principal, padre, pai, übergeordnet, übergeordnetes element,
			übergeordneter vorgang, nadrzędny, nadrzędne, element nadrzędny, principale, bovenliggend, родитель, родительская задача, 親, 상위,
			상위 항목, 父级, 父项,
			epic link, epic key, epic, enlace de épica, enlace épico, épica, link do épico, épico, lien d'épopée, lien epic, epic-verknüpfung,
			ссылка на эпик, エピック リンク, 에픽 링크, 史诗链接, parent link`,
		ID: `issue id, work item id, id de la incidencia, id de incidencia, id da item, id do item, id de ticket, id du ticket, identifiant du ticket,
			vorgangs-id, id zgłoszenia, identyfikator zgłoszenia, id ticket, id issue, идентификатор задачи, идентификатор запроса,
			идентификатор проблемы, 課題 id, 이슈 id, 问题id, 事务 id`,
		Attachments: `attachments, attachment, adjunto, adjuntos, archivo adjunto, archivos adjuntos, anexo, anexos, pièce jointe, pièces jointes, anhang,
			anhänge, załącznik, załączniki, allegato, allegati, bijlage, bijlagen, вложение, вложения, 添付ファイル, 첨부 파일, 附件`,
		Links: `links, linked issues, linked work items, issue links`,
		Role(protocol.BlockedBy): `blocked by, is blocked by, blocked on, blocker, blockers, depends on, dependency, dependencies, predecessor,
			predecessors, waiting on, waiting for, waits on, bloqueado por, bloqueada por, depende de, dependencias, bloqué par, dépend de,
			dépendances, blockiert von, blockiert durch, abhängig von, abhängigkeiten, blokowane przez, zablokowane przez, zależy od, zależności`,
		Role(protocol.Blocks):       `blocks, blocking, successor, successors, bloquea, bloquea a, bloqueia, bloque, blockiert, blokuje`,
		Role(protocol.Duplicates):   `duplicate of, duplicates, duplicado de, doublon de, duplikat von`,
		Role(protocol.DuplicatedBy): `duplicated by, is duplicated by`,
		Role(protocol.RelatesTo):    `relates to, related to, related, related issues`,
	} {
		for rank, name := range strings.Split(names, ",") {
			byName[plain(name)] = meaning{role, rank}
		}
	}
	return byName
}()

// RoleOf gives the role of a column or a custom field with this name, or "" if the name has no common meaning.
func RoleOf(name string) Role { return meaningOf(name).role }

func meaningOf(name string) meaning {
	inner := ticket.DisplayName(name)
	if c, known := columns[plain(inner)]; known {
		// A custom field that is called like one of Jira's own does not stand in for it.
		if inner != name && (c.role.Field() == string(Done) || c.role == Created || c.role == ID) {
			return meaning{}
		}
		if inner != name && c.role == Due {
			c.rank += len(columns)
		}
		return c
	}
	if !strings.ContainsAny(name, "(（") {
		return meaning{}
	}
	link, _ := jiraLinkColumn(name)
	return meaning{role: Role(link)}
}
