package trackertest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"agentfleet/internal/ticket/markup"
)

const (
	contextPath = "/jira"
	// Jira sends fewer items than a client asks for, and a search result has only an issue's first comments.
	mostIssues, mostComments, embeddedComments = 70, 50, 20
)

func refuseJira(w http.ResponseWriter, status int, message string) {
	reply(w, status, object{"errorMessages": []string{message}, "errors": object{}})
}

func (s *Server) jiraAPI() string {
	if s.Kind == Cloud {
		return "/rest/api/3"
	}
	return "/rest/api/2"
}

func (s *Server) signedIn(r *http.Request) bool {
	if s.Kind == DataCenter {
		return r.Header.Get("Authorization") == "Bearer "+Token
	}
	email, token, _ := r.BasicAuth()
	return email == Email && token == Token
}

func (s *Server) jiraRoutes() http.Handler {
	mux, api := http.NewServeMux(), s.jiraAPI()
	mux.HandleFunc("GET /rest/api/2/serverInfo", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, object{"baseUrl": s.URL, "deploymentType": map[Kind]string{Cloud: "Cloud", DataCenter: "Server"}[s.Kind]})
	})
	mux.HandleFunc("GET "+api+"/myself", func(w http.ResponseWriter, r *http.Request) {
		if s.signedIn(r) {
			reply(w, http.StatusOK, s.jiraUser(s.account))
		} else {
			refuseJira(w, http.StatusUnauthorized, "Client must be authenticated to access this resource.")
		}
	})
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request, int){
		"GET /issue/{key}": func(w http.ResponseWriter, r *http.Request, number int) {
			issue := s.jiraIssue(number, cmp.Or(r.FormValue("fields"), "*all"))
			addNames(r, issue)
			reply(w, http.StatusOK, issue)
		},
		"PUT /issue/{key}": s.editJiraIssue,
		"GET /issue/{key}/comment": func(w http.ResponseWriter, r *http.Request, number int) {
			reply(w, http.StatusOK, s.jiraComments(number, numberIn(r, "startAt", 0), min(numberIn(r, "maxResults", 50), mostComments),
				r.URL.Query().Get("expand") == "properties"))
		},
		"POST /issue/{key}/comment":     s.putJiraComment,
		"PUT /issue/{key}/comment/{id}": s.putJiraComment,
	} {
		mux.HandleFunc(strings.Replace(pattern, " ", " "+api, 1), func(w http.ResponseWriter, r *http.Request) {
			number := s.find(r.PathValue("key"))
			if !s.signedIn(r) || number == 0 {
				refuseJira(w, http.StatusNotFound, "Issue does not exist or you do not have permission to see it.")
				return
			}
			serve(w, r, number)
		})
	}
	prefix := ""
	if s.Kind == Cloud {
		mux.HandleFunc("GET "+api+"/search/jql", s.search)
		mux.HandleFunc("/rest/api/{version}/search", func(w http.ResponseWriter, _ *http.Request) {
			refuseJira(w, http.StatusGone, "The requested API has been removed.")
		})
	} else {
		prefix = contextPath
		mux.HandleFunc("GET "+api+"/search", s.search)
	}
	return http.StripPrefix(prefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" && !s.signedIn(r) {
			w.Header().Set("X-Seraph-LoginReason", "AUTHENTICATED_FAILED")
		}
		mux.ServeHTTP(w, r)
	}))
}

func numberIn(r *http.Request, name string, absent int) int {
	if number, err := strconv.Atoi(r.FormValue(name)); err == nil {
		return number
	}
	return absent
}

// search gives an anonymous user no issues and no error, as Jira does.
func (s *Server) search(w http.ResponseWriter, r *http.Request) {
	jql, token := r.FormValue("jql"), r.FormValue("nextPageToken")
	matches, refusal := s.matches(jql)
	if !s.signedIn(r) {
		matches = nil
	} else if refusal != "" {
		refuseJira(w, http.StatusBadRequest, refusal)
		return
	}
	total := len(matches)
	start, size, fields := numberIn(r, "startAt", 0), mostIssues, cmp.Or(r.FormValue("fields"), "*all")
	if s.Kind == Cloud {
		var known bool
		if start, known = s.cursors[token]; token != "" && !known {
			refuseJira(w, http.StatusBadRequest, "The provided next page token is invalid or expired.")
			return
		}
		size, fields = []int{100, 3, 0, 61}[len(s.cursors)%4], r.FormValue("fields")
	}
	if strings.HasPrefix(strings.ToUpper(jql), "ORDER BY") && s.Kind == Cloud {
		refuseJira(w, http.StatusBadRequest, "Unbounded JQL queries are not allowed here. Please add a search restriction to your query.")
		return
	}
	issues, end := []object{}, min(start+min(size, numberIn(r, "maxResults", 50)), total)
	for _, number := range matches[min(start, end):end] {
		issues = append(issues, s.jiraIssue(number, fields))
	}
	page := object{"issues": issues}
	addNames(r, page)
	if s.Kind == DataCenter {
		page["startAt"], page["maxResults"], page["total"] = start, size, total
	} else if end < total {
		page["nextPageToken"] = s.cursorAt(end)
	}
	reply(w, http.StatusOK, page)
}

func addNames(r *http.Request, to object) {
	if r.FormValue("expand") == "names" {
		to["names"] = object{
			"customfield_10020": "Sprint", "customfield_10050": "Acceptance criteria", pointsField: "Story Points", epicField: "Epic Link",
		}
	}
}

func (s *Server) jiraIssue(number int, wanted string) object {
	if wanted == "" {
		return object{"id": fmt.Sprint(number)}
	}
	issue := s.issues[number-1]
	fields := object{
		"summary": issue.Title, "labels": append([]string{}, issue.Labels...), "project": object{"key": "OPS"},
		"comment": s.jiraComments(number, 0, embeddedComments, false), "customfield_10020": nil, "description": nil, "customfield_10050": nil,
	}
	s.addPlanningFields(number, fields)
	if issue.Description != "" {
		fields["description"] = s.jiraText(issue.Description)
	}
	if issue.Criteria != "" {
		fields["customfield_10050"] = s.jiraText(issue.Criteria)
	}
	if issue.ServiceDesk {
		fields["project"] = object{"key": "OPS", "projectTypeKey": "service_desk"}
	}
	if issue.Sprint != "" && s.Kind == Cloud {
		fields["customfield_10020"] = []object{{"id": 7, "name": issue.Sprint, "state": "active", "boardId": 1}}
	} else if issue.Sprint != "" {
		fields["customfield_10020"] = []string{"com.atlassian.greenhopper.service.sprint.Sprint@5f1c[id=7,rapidViewId=1,state=ACTIVE,name=" +
			issue.Sprint + ",startDate=<null>,endDate=<null>,completeDate=<null>,sequence=7,goal=Ship carts, refunds, and search]"}
	}
	for name := range fields {
		if wanted != "*all" && !slices.Contains(strings.Split(wanted, ","), name) {
			delete(fields, name)
		}
	}
	return object{"id": fmt.Sprint(number), "key": s.currentKey(number), "self": fmt.Sprint(s.URL, s.jiraAPI(), "/issue/", number), "fields": fields}
}

func (s *Server) jiraUser(name string) object {
	if s.Kind == Cloud {
		return object{"accountId": "712020:" + name, "displayName": name}
	}
	return object{"key": "JIRAUSER-" + name, "name": name, "displayName": name}
}

func (s *Server) jiraComments(number, start, most int, withProperties bool) object {
	all, page := s.issues[number-1].Comments, []object{}
	for _, comment := range all[min(start, len(all)):min(start+most, len(all))] {
		shown := s.jiraComment(comment)
		if desk := s.issues[number-1].ServiceDesk; s.Kind == Cloud {
			shown["jsdPublic"] = !desk || !comment.Internal
		} else if desk && withProperties {
			shown["properties"] = []object{{"key": "sd.public.comment", "value": object{"internal": comment.Internal}}}
		}
		page = append(page, shown)
	}
	return object{"startAt": start, "maxResults": most, "total": len(all), "comments": page}
}

func (s *Server) jiraComment(c Comment) object {
	comment := object{"id": fmt.Sprint(c.ID), "author": s.jiraUser(c.Author), "created": "2026-12-01T09:00:00.000+0000", "body": s.jiraText(c.Body)}
	if c.Document != nil {
		comment["body"] = c.Document
	}
	return comment
}

// jiraText is an Atlassian document on Cloud, and wiki markup on Data Center.
func (s *Server) jiraText(text string) any {
	if s.Kind == Cloud {
		return node{Type: "doc", Version: 1, Content: []node{{Type: "paragraph", Content: []node{{Type: "text", Text: text}}}}}
	}
	return text
}

// node is a part of an Atlassian document. The type has no attrs, so decode refuses a mention, link or image.
type node struct {
	Type    string `json:"type"`
	Version int    `json:"version,omitempty"`
	Text    string `json:"text,omitempty"`
	Marks   []node `json:"marks,omitempty"`
	Content []node `json:"content,omitempty"`
}

var allowedChildren = map[string][]string{
	"doc": {"paragraph", "bulletList", "codeBlock"}, "paragraph": {"text", "hardBreak"},
	"bulletList": {"listItem"}, "listItem": {"paragraph"}, "codeBlock": {"text"},
}

func (n node) valid() bool {
	return (n.Type == "text") == (n.Text != "") && (n.Type == "doc") == (n.Version == 1) &&
		!slices.ContainsFunc(n.Content, func(child node) bool {
			return !slices.Contains(allowedChildren[n.Type], child.Type) || !child.valid()
		})
}

type newJiraComment[Body any] struct {
	Body       Body `json:"body"`
	Properties []struct {
		Key   string `json:"key"`
		Value struct {
			Internal bool `json:"internal"`
		} `json:"value"`
	} `json:"properties"`
}

func (c newJiraComment[Body]) internal() bool {
	return len(c.Properties) == 1 && c.Properties[0].Key == "sd.public.comment" && c.Properties[0].Value.Internal
}

func (s *Server) readJiraComment(r *http.Request) (comment Comment, sent string, ok bool) {
	if s.Kind == DataCenter {
		var in newJiraComment[string]
		ok = decode(r, &in) && in.Body != ""
		return Comment{Body: in.Body, Internal: in.internal()}, in.Body, ok
	}
	var in newJiraComment[node]
	ok = decode(r, &in) && in.Body.Type == "doc" && in.Body.valid()
	comment.Internal = in.internal()
	comment.Document, _ = json.Marshal(in.Body)    // Strings always encode.
	comment.Body, _ = markup.ADF(comment.Document) // The document was just encoded.
	return comment, string(comment.Document), ok
}

func (s *Server) putJiraComment(w http.ResponseWriter, r *http.Request, number int) {
	comment, sent, ok := s.readJiraComment(r)
	issue := s.issues[number-1]
	switch old := issue.comment(r.PathValue("id")); {
	case !ok:
		reply(w, http.StatusBadRequest, object{"errors": object{"comment": "Comment body is not valid!"}})
	case len(utf16.Encode([]rune(sent))) > 32767:
		reply(w, http.StatusBadRequest, object{"errors": object{"comment": "The entered text is too long. It exceeds the allowed limit of 32,767 characters."}})
	case r.Method == http.MethodPost:
		comment.Author = s.account
		reply(w, http.StatusCreated, s.jiraComment(*s.add(issue, comment)))
	case old == nil:
		refuseJira(w, http.StatusNotFound, "Can not find a comment for the id.")
	default:
		// The account is an administrator's, so Jira lets it edit any author's comment.
		old.Body, old.Document = comment.Body, comment.Document
		reply(w, http.StatusOK, s.jiraComment(*old))
	}
}

func (s *Server) editJiraIssue(w http.ResponseWriter, r *http.Request, number int) {
	var in struct {
		Update struct {
			Labels []struct {
				Add string `json:"add"`
			} `json:"labels"`
		} `json:"update"`
	}
	ok := decode(r, &in)
	for _, label := range in.Update.Labels {
		ok = ok && label.Add != "" && len(utf16.Encode([]rune(label.Add))) <= 255 && !strings.ContainsFunc(label.Add, unicode.IsSpace)
	}
	if !ok {
		reply(w, http.StatusBadRequest, object{"errors": object{"labels": "A label cannot contain spaces or exceed 255 characters."}})
		return
	}
	for _, label := range in.Update.Labels {
		s.issues[number-1].label(label.Add)
	}
	w.WriteHeader(http.StatusNoContent)
}
