package selection_test

import (
	"strings"
	"testing"

	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/source"
)

const (
	jira = `Issue key,Summary,Status,Status Category,Project key,Project name,Sprint,Sprint,Sprint,Labels,Labels
A-1,x,Done,Done,A,Shop,"[Q1] Sprint 1, late",Sprint 2,Sprint 3,api,web
A-2,x,Rejected,Done,A,Shop,Sprint 2,,,web,
B-1,x,Review,In Progress,B,Billing,Sprint 3,,,,
B-2,x,Deploy,In Progress,B,Billing,,,,,`
	azure = `ID,Work Item Type,Title,Assigned To,Iteration Path,Area Path
1,Bug,x,Dev 1 <dev-1@example.com>,Shop\R1,Shop\Web
2,Bug,x,Dev 1,Shop\R1\Sprint 1,Shop
3,Bug,x,,Shop\R1\Sprint 10,Shop
4,Bug,x,,Shop\R2\Sprint 1,Shop\Web`
	linear = `ID,Team,Title,Project,Cycle Number,Cycle Name,Assignee
WEB-1,Storefront,x,Launch,3,Polish,dev-1@example.com
WEB-2,Storefront,x,,4,,
OPS-1,Operations,x,Launch,,,`
	gitHub = `{"url":"https://github.com/o/web/issues/1","title":"x","assignees":[{"login":"dev-1"},{"login":"dev-2"}],"labels":["enhancement","bug"]}
{"url":"https://github.com/o/web/issues/2","title":"x","assignees":[{"login":"dev-2"}],"labels":["enhancement"],"milestone":{"title":"1.0"}}
{"url":"https://github.com/o/api/issues/1","title":"x"}`
	gitLab = `Title,Issue ID,URL,Assignee,Assignee Username
x,4,https://git.example.com/g/app/-/issues/4,"Dev 1, Dev 2","dev-1, dev-2"
x,5,https://git.example.com/g/app/-/issues/5,Dev 1,dev-1`
)

func TestFiltersAsEachTrackersUsersTypeThem(t *testing.T) {
	type filter = selection.Filter
	for _, c := range []struct {
		file   string
		filter filter
		want   string
	}{
		{jira, filter{Sprints: list{"Sprint 3"}}, "A-1 B-1"},
		{jira, filter{Sprints: list{"[Q1] Sprint 1, late"}}, "A-1"},
		{jira, filter{Labels: list{"web"}}, "A-1 A-2"},
		{jira, filter{Statuses: list{"Done"}}, "A-1"},
		{jira, filter{Statuses: list{"category:in progress", "Done"}}, "A-1 B-1 B-2"},
		{jira, filter{Statuses: list{"Category: Done"}}, "A-1 A-2"},
		{strings.Replace(jira, "x,Done", "x,Closed", 1), filter{Statuses: list{"Done"}}, "A-1 A-2"},
		{jira, filter{Statuses: list{"In Progress"}}, `no ticket has the status "In Progress". The file has: Done, Rejected, Review, Deploy; ` +
			`for every status in that category, write --status "category:In Progress"`},
		{jira, filter{Projects: list{"billing"}}, "B-1 B-2"},
		{azure, filter{Sprints: list{"Sprint 10"}}, "3"},
		{azure, filter{Sprints: list{`Shop\R1`}}, "1 2 3"},
		{azure, filter{Sprints: list{"r1"}}, "1 2 3"},
		{azure, filter{Sprints: list{"R2/Sprint 1"}}, "4"},
		{azure, filter{Sprints: list{"Sprint 1"}}, `--sprint "Sprint 1" could mean any of Shop\R1\Sprint 1, Shop\R2\Sprint 1; give each one that you want in full`},
		{azure, filter{Assignees: list{"dev 1"}}, "1 2"},
		{azure, filter{Assignees: list{"unassigned"}}, "3 4"},
		{azure, filter{Projects: list{"Web"}, Keys: list{"#4"}}, "4"},
		{linear, filter{Sprints: list{"Cycle 3", "4"}}, "WEB-1 WEB-2"},
		{linear, filter{Projects: list{"web"}}, "WEB-1 WEB-2"},
		{linear, filter{Projects: list{"Launch"}}, "WEB-1 OPS-1"},
		{linear, filter{Assignees: list{"dev-1"}}, "WEB-1"},
		{gitHub, filter{Assignees: list{"dev-2"}}, "o/web#1 o/web#2"},
		{gitHub, filter{Assignees: list{"@dev-1"}, Types: list{"Bug"}}, "o/web#1"},
		{gitHub, filter{Types: list{"enhancement"}}, "o/web#1 o/web#2"},
		{gitHub, filter{Projects: list{"web"}, Sprints: list{"1.0"}}, "o/web#2"},
		{gitHub, filter{Keys: list{"2", "api#1"}}, "o/web#2 o/api#1"},
		{gitHub, filter{Keys: list{"#1"}}, `--key "#1" could mean any of o/api#1, o/web#1; give each one that you want in full`},
		{gitLab, filter{Assignees: list{"dev-2"}}, "g/app#4"},
		{gitLab, filter{Assignees: list{"Dev 1"}}, "g/app#4 g/app#5"},
	} {
		file, err := source.Read(strings.NewReader(c.file), "in", source.Options{})
		if err != nil {
			t.Fatal(err)
		}
		chosen, err := c.filter.Apply(file.Tickets)
		var got []string
		for _, ticket := range chosen {
			got = append(got, ticket.Key)
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s, %s: got %s, want %s", file.Format, c.filter, got, c.want)
		}
	}
}
