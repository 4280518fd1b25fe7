package selection

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

// field is a ticket field that can be filtered on.
type field struct {
	// flag is the name of the command-line flag, and of the field in messages.
	flag   string
	values func(protocol.Ticket) []string
	// implied, if set, gives further values that the ticket matches, such as the parents of its sprint.
	implied func(protocol.Ticket) []string
	// aliases, if set, gives the other names that people use for a value. An alias applies only if no ticket has it
	// as a value, so that a name from the tracker's board always chooses the same tickets as the board.
	aliases func(protocol.Ticket) []alias
	// checkAlias, if set, refuses an alias that could also be a real value which no ticket has at present.
	checkAlias func(typed string, tickets []protocol.Ticket) error
}

type alias struct{ typed, meaning string }

var (
	byProject  = field{flag: "project", values: func(t protocol.Ticket) []string { return single(t.Project) }, aliases: projectAliases}
	byStatus   = field{flag: "status", values: func(t protocol.Ticket) []string { return single(t.Status) }, aliases: categoryAliases, checkAlias: checkCategoryAlias}
	byCategory = field{values: categories}
	byType     = field{flag: "type", values: func(t protocol.Ticket) []string { return single(t.Type) }, implied: labelTypes}
	bySprint   = field{flag: "sprint", values: func(t protocol.Ticket) []string { return t.Sprints }, implied: parentIterations, aliases: sprintAliases}
	byAssignee = field{flag: "assignee", values: people, implied: bareNames, aliases: assigneeAliases}
	byLabel    = field{flag: "label", values: func(t protocol.Ticket) []string { return t.Labels }}
	byKey      = field{flag: "key", values: func(t protocol.Ticket) []string { return single(t.Key) }, aliases: keyAliases}
)

func single(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

func aliasesOf(meaning string, typed ...string) (all []alias) {
	for _, one := range typed {
		if one = strings.TrimSpace(one); one != "" {
			all = append(all, alias{one, meaning})
		}
	}
	return all
}

// lastPart takes REPO out of OWNER/REPO.
func lastPart(path string) string { return path[strings.LastIndex(path, "/")+1:] }

func categories(t protocol.Ticket) []string {
	return ticket.Extra(t, planning.CategoryNames...)
}

const categoryPrefix = "category:"

func categoryAliases(t protocol.Ticket) (all []alias) {
	for _, category := range categories(t) {
		all = append(all, aliasesOf(category, category, categoryPrefix+category, categoryPrefix+" "+category)...)
	}
	return all
}

// checkCategoryAlias refuses a bare category on boards whose statuses are named after categories. On such a board,
// "In Progress" probably means a status that no ticket has today, and the category would wrongly match "In Review".
func checkCategoryAlias(typed string, tickets []protocol.Ticket) error {
	if strings.HasPrefix(ticket.Fold(typed), categoryPrefix) || !slices.ContainsFunc(tickets, func(t protocol.Ticket) bool {
		return strings.EqualFold(t.Status, cmp.Or(categories(t)...))
	}) {
		return nil
	}
	return fmt.Errorf("for every status in that category, write --status %q", categoryPrefix+typed)
}

func projectAliases(t protocol.Ticket) []alias {
	names := ticket.Extra(t, ticket.ProjectName, "Space name", "Nombre del proyecto", "Nom du projet", "Nome do projeto", "Nazwa projektu", "Projektname",
		"Nome progetto", "Projectnaam", "Название проекта", "プロジェクト名", "프로젝트 이름", "项目名称")
	if prefix, _, found := strings.Cut(t.Key, "-"); found && !strings.Contains(t.Key, "#") {
		names = append(names, prefix)
	}
	all := aliasesOf(t.Project, append(names, lastPart(t.Project))...)
	// A Linear project spans teams, and an Azure area is part of a project. Both can be given to --project.
	for _, group := range ticket.Extra(t, "Project", "Area Path") {
		all = append(all, pathAliases(group)...)
	}
	return all
}

// labelTypes gives every type that the labels name, if the ticket's type came from its labels.
func labelTypes(t protocol.Ticket) []string {
	if types := ticket.LabelTypes(t.Labels); len(types) > 1 && types[0] == t.Type {
		return types
	}
	return nil
}

// maxPathDepth is above the 14 levels that Azure DevOps allows.
const maxPathDepth = 20

func pathParts(path string) []string { return strings.SplitN(path, `\`, maxPathDepth) }

// parentIterations puts a ticket of Shop\Release 1\Sprint 3 in Shop\Release 1 too, as Azure's "Under" does.
func parentIterations(t protocol.Ticket) (parents []string) {
	for _, sprint := range t.Sprints {
		parts := pathParts(sprint)
		for end := 1; end < len(parts); end++ {
			parents = append(parents, strings.Join(parts[:end], `\`))
		}
	}
	return parents
}

// pathAliases lets a path, and each of its parents, be named by its last parts, joined with either kind of slash.
func pathAliases(path string) (all []alias) {
	parts := pathParts(path)
	for end := 1; end <= len(parts); end++ {
		meaning := strings.Join(parts[:end], `\`)
		for start := range end {
			all = append(all, aliasesOf(meaning, strings.Join(parts[start:end], `\`), strings.Join(parts[start:end], "/"))...)
		}
	}
	return all
}

func sprintAliases(t protocol.Ticket) (all []alias) {
	for _, sprint := range t.Sprints {
		all = append(all, pathAliases(sprint)...)
		for _, number := range ticket.Extra(t, "Cycle Number") {
			all = append(all, aliasesOf(sprint, number, "Cycle "+number)...)
		}
	}
	return all
}

func people(t protocol.Ticket) []string {
	if several := ticket.Extra(t, ticket.Assignees); len(several) > 1 {
		return several
	}
	return single(t.Assignee)
}

// bareNames takes the name out of Azure's "Name <address>", because the same file may also have the name alone.
func bareNames(t protocol.Ticket) []string {
	if name, _, found := strings.Cut(t.Assignee, " <"); found {
		return []string{name}
	}
	return nil
}

func assigneeAliases(t protocol.Ticket) (all []alias) {
	if t.Assignee == "" {
		return aliasesOf("nobody", "unassigned", "none")
	}
	handles := slices.Concat(ticket.Extra(t, "Assignee Id"), ticket.Extra(t, "Assignee Email"))
	for _, usernames := range ticket.Extra(t, "Assignee Username") {
		handles = append(handles, strings.Split(strings.ReplaceAll(usernames, " ", ""), ",")...)
	}
	if _, address, found := strings.Cut(t.Assignee, " <"); found {
		handles = append(handles, strings.TrimSuffix(address, ">"))
	}
	for _, handle := range slices.Concat(handles, people(t)) {
		all = append(all, aliasesOf(handle, handle, "@"+handle)...)
		if user, _, found := strings.Cut(handle, "@"); found && !strings.Contains(user, " ") {
			all = append(all, aliasesOf(handle, user)...)
		}
	}
	return all
}

func keyAliases(t protocol.Ticket) []alias {
	number := t.Key[strings.LastIndex(t.Key, "#")+1:]
	return aliasesOf(t.Key, number, "#"+number, lastPart(t.Key), t.URL)
}
