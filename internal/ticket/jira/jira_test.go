package jira_test

import (
	"encoding/json"
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"agentfleet/internal/ticket/jira"
	"agentfleet/protocol"
)

func wantJSON(t *testing.T, got protocol.Ticket, want string) {
	t.Helper()
	if text, _ := json.Marshal(got); string(text) != strings.ReplaceAll(want, "\n", "") {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestIssue(t *testing.T) {
	got, err := jira.Issue([]byte(`{"key":"A-1","self":"https://example.com/rest/agile/1.0/issue/1","fields":{
"summary":"Export ","description":"One\r\nTwo","issuetype":{"name":"Bug"},"priority":{"name":"High"},"labels":["api"],
"status":{"name":"Deploy","statusCategory":{"name":"In Progress"}},"project":{"key":"A","name":"Shop"},
"assignee":{"name":"dev-1","displayName":"Dev 1"},"watches":{"watchCount":2},"duedate":null,
"sprint":{"name":"S2","state":"active"},"closedSprints":[{"name":"S1","state":"closed"}],"customfield_9":[{"name":"S2","boardId":1,"state":"active"}],
"comment":{"total":1,"comments":[{"author":{"displayName":"QA 1"},"created":"today","body":{"type":"doc","content":[{"type":"text","text":"Why?"}]}}]},
"issuelinks":[{"type":{"inward":"is blocked by"},"inwardIssue":{"key":"A-2","fields":{"summary":"Schema","status":{"name":"Open"}}}}],
"customfield_1":3,"customfield_2":{"value":"Web","child":{"value":"Cart"}},"customfield_3":{"name":7,"title":"Core"}}}`),
		map[string]string{"customfield_1": "Points", "customfield_2": "Area", "customfield_3": "Area"})
	if err != nil {
		t.Fatal(err)
	}
	wantJSON(t, got, `{"key":"A-1","title":"Export","description":"One\nTwo","status":"Deploy","type":"Bug","project":"A","sprints":["S1","S2"],
"assignee":"Dev 1","labels":["api"],"priority":"High","url":"https://example.com/browse/A-1","done":false,"points":3,
"links":[{"type":"blocked_by","key":"A-2","status":"Open"}],"comments":[{"author":"QA 1","date":"today","body":"Why?"}],
"fields":{"Area":"Web / Cart","Area (customfield_3)":"Core","Assignee Id":"dev-1","Points":3,"Project name":"Shop","Status Category":"In Progress",
"issuelinks":["is blocked by A-2 Schema (Open)"]}}`)
}

func TestItem(t *testing.T) {
	var item jira.Item
	err := xml.Unmarshal([]byte(`<item><key>A-1</key><summary>Export</summary><project key="A">Shop</project><type>Bug</type>
<status>Deploy</status><statusCategory key="indeterminate"/><assignee username="dev-1">Dev 1</assignee><labels><label>api</label></labels>
<component>web</component><component>cart</component><parent>A-9</parent><due></due>
<comments><comment author="qa-1" created="today">&lt;p&gt;Why?&lt;/p&gt;</comment></comments>
<issuelinks><issuelinktype><inwardlinks description="is blocked by"><issuelink><issuekey>A-2</issuekey></issuelink></inwardlinks></issuelinktype></issuelinks>
</item>`), &item)
	if err != nil {
		t.Fatal(err)
	}
	wantJSON(t, item.Ticket(), `{"key":"A-1","title":"Export","status":"Deploy","type":"Bug","project":"A","assignee":"Dev 1","labels":["api"],
"done":false,"parent":"A-9","links":[{"type":"blocked_by","key":"A-2"}],
"comments":[{"author":"qa-1","date":"today","body":"Why?"}],"fields":{"Assignee Id":"dev-1","Project name":"Shop","Status Category":"In Progress",
"component":["web","cart"],"issuelinks":["is blocked by A-2"],"parent":"A-9"}}`)
}

// greenhopperOrders has the key orders of older and newer Jira servers, and a goal that looks like more keys.
var greenhopperOrders = []string{
	"id=1,rapidViewId=2,state=CLOSED,name=¤,startDate=2019-01-02T09:00:38.902-05:00,endDate=<null>,sequence=1,goal=Fix a,name=b [c]",
	"id=1,rapidViewId=2,state=ACTIVE,name=¤,goal=One, two\nthree,startDate=<null>,sequence=1",
	"activatedDate=<null>,autoStartStop=false,goal=Fix a,name=b,id=1,name=¤,rapidViewId=2,sequence=1,state=FUTURE,synced=false",
	"id=1,state=ACTIVE,name=¤",
}

func checkSprintName(t *testing.T, name string) {
	t.Helper()
	for _, order := range greenhopperOrders {
		field, _ := json.Marshal([]string{"com.atlassian.greenhopper.service.sprint.Sprint@3da[" + strings.Replace(order, "¤", name, 1) + "]"})
		got, err := jira.Issue([]byte(`{"key":"A-1","fields":{"customfield_1":`+string(field)+`}}`), nil)
		if err != nil || !slices.Equal(got.Sprints, []string{name}) {
			t.Errorf("%s gives %q, %v", field, got.Sprints, err)
		}
	}
}

func TestSprintNamesSurviveGreenhopperStrings(t *testing.T) {
	for _, name := range []string{"Sprint 1", "[Q1] Sprint 1, late [web]", "a=b,c=d", "Cart,state=of the art", "Café 🌟"} {
		checkSprintName(t, name)
	}
}

func FuzzSprintName(f *testing.F) {
	f.Add("[Q1] Sprint 1, late")
	f.Fuzz(func(t *testing.T, name string) {
		// Each "=" gets a space, because a name such as "x,state=ACTIVE" looks exactly like the next key and value.
		checkSprintName(t, "S"+strings.ReplaceAll(strings.ToValidUTF8(name, ""), "=", " =")+".")
	})
}

func FuzzIssue(f *testing.F) {
	f.Add(`{"summary":"x","comment":[{"body":"y"}],"sprint":"S1","a":[{"value":"b"}],"c":"com.atlassian.greenhopper.service.sprint.Sprint@1[name=x]"}`)
	f.Fuzz(func(t *testing.T, fields string) {
		got, err := jira.Issue([]byte(`{"key":"A-1","fields":`+fields+`}`), nil)
		if _, invalid := json.Marshal(got); err == nil && (invalid != nil || got.Key == "") {
			t.Errorf("got %+v, %v", got, invalid)
		}
	})
}
