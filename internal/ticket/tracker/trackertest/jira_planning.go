package trackertest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Each site has its own ids for these fields, so only their names tell what they are.
const (
	pointsField = "customfield_10433"
	epicField   = "customfield_10871"
)

var keyList = regexp.MustCompile(`^key in \("([\w-]+(?:", "[\w-]+)*)"\)$`)

// matches knows two searches: one that names the project, and a list of keys. Jira refuses the whole list if one key
// leads to no issue that the account sees.
func (s *Server) matches(jql string) (numbers []int, refusal string) {
	list := keyList.FindStringSubmatch(jql)
	switch {
	case list == nil && strings.HasPrefix(jql, "key in"):
		return nil, "Error in the JQL Query."
	case list == nil && strings.Contains(jql, "OPS"):
		return s.inSource(), ""
	case list == nil:
		return nil, ""
	}
	for key := range strings.SplitSeq(list[1], `", "`) {
		number := s.find(key)
		if number == 0 {
			return nil, fmt.Sprintf("An issue with key '%s' does not exist for field 'key'.", key)
		}
		numbers = append(numbers, number)
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), ""
}

func (s *Server) addPlanningFields(number int, fields object) {
	issue := s.issues[number-1]
	fields["status"], fields["issuelinks"], fields["created"] = jiraStatus(issue), s.jiraLinks(number), "2026-11-02T09:00:00.000+0000"
	fields["resolution"], fields["duedate"], fields[pointsField] = nil, nil, nil
	if issue.Closed {
		fields["resolution"] = object{"name": "Done"}
	}
	if issue.Due != "" {
		fields["duedate"] = issue.Due
	}
	if issue.Points != 0 {
		fields[pointsField] = issue.Points
	}
	if issue.SecurityLevel != "" {
		fields["security"] = object{"id": "10001", "name": issue.SecurityLevel}
	}
	if issue.Moved {
		fields["project"] = object{"key": otherProject}
	}
	// Data Center has the field parent only for a subtask.
	if issue.Parent != 0 && s.Kind == Cloud {
		fields["parent"] = s.jiraReference(issue.Parent)
	} else if issue.Parent != 0 {
		fields[epicField] = s.currentKey(issue.Parent)
	}
}

func jiraStatus(issue *Issue) object {
	if issue.Closed {
		return object{"name": "Done", "statusCategory": object{"id": 3, "key": "done", "name": "Done"}}
	}
	return object{"name": "To Do", "statusCategory": object{"id": 2, "key": "new", "name": "To Do"}}
}

// jiraLinks shows each link on both of its issues.
func (s *Server) jiraLinks(number int) []object {
	links, blocks := []object{}, object{"name": "Blocks", "inward": "is blocked by", "outward": "blocks"}
	for _, blocker := range s.issues[number-1].BlockedBy {
		links = append(links, object{"type": blocks, "inwardIssue": s.jiraReference(blocker)})
	}
	for i, other := range s.issues {
		if slices.Contains(other.BlockedBy, number) {
			links = append(links, object{"type": blocks, "outwardIssue": s.jiraReference(i + 1)})
		}
	}
	return links
}

func (s *Server) jiraReference(number int) object {
	issue := s.issues[number-1]
	return object{"id": fmt.Sprint(number), "key": s.currentKey(number), "fields": object{"summary": issue.Title, "status": jiraStatus(issue)}}
}
