package trackertest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// gitHubAPI is where GitHub Enterprise Server has its API.
const gitHubAPI = "/api/v3"

func refuseGitHub(w http.ResponseWriter, status int, message string) {
	reply(w, status, object{"message": message})
}

func (s *Server) gitHubRoutes() http.Handler {
	mux, issues := http.NewServeMux(), gitHubAPI+"/repos/"+Repository+"/issues"
	mux.HandleFunc("GET "+gitHubAPI+"/user", func(w http.ResponseWriter, _ *http.Request) {
		if strings.HasSuffix(s.account, "[bot]") {
			refuseGitHub(w, http.StatusForbidden, "Resource not accessible by integration")
		} else {
			reply(w, http.StatusOK, gitHubUser(s.account))
		}
	})
	mux.HandleFunc("GET "+issues, s.listIssues)
	mux.HandleFunc("PATCH "+issues+"/comments/{id}", s.editGitHubComment)
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request, int){
		"GET /{number}": func(w http.ResponseWriter, _ *http.Request, number int) {
			reply(w, http.StatusOK, s.gitHubIssue(number))
		},
		"GET /{number}/dependencies/blocked_by": s.listBlockers,
		"GET /{number}/comments":                s.listComments,
		"POST /{number}/comments":               s.addGitHubComment,
		"POST /{number}/labels":                 s.addGitHubLabels,
	} {
		for _, repository := range []string{Repository, otherRepository} {
			mux.HandleFunc(strings.Replace(pattern, " ", " "+gitHubAPI+"/repos/"+repository+"/issues", 1), func(w http.ResponseWriter, r *http.Request) {
				switch number := s.find(repository + "#" + r.PathValue("number")); {
				case number == 0:
					refuseGitHub(w, http.StatusNotFound, "Not Found")
				case s.issues[number-1].Moved && repository == Repository:
					w.Header().Set("Location", s.URL+strings.Replace(r.URL.RequestURI(), Repository, otherRepository, 1))
					refuseGitHub(w, http.StatusMovedPermanently, "Moved Permanently")
				default:
					serve(w, r, number)
				}
			})
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch authorization := r.Header.Get("Authorization"); {
		case r.UserAgent() == "":
			refuseGitHub(w, http.StatusForbidden, "Please make sure your request has a User-Agent header")
		case authorization == "":
			// The repository is private.
			refuseGitHub(w, http.StatusNotFound, "Not Found")
		case authorization != "Bearer "+Token:
			refuseGitHub(w, http.StatusUnauthorized, "Bad credentials")
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// page serves one page of a list. Like GitHub for a large repository, it accepts a cursor but no page number.
func (s *Server) page(w http.ResponseWriter, r *http.Request, all []object) {
	query := r.URL.Query()
	start, known := s.cursors[query.Get("after")]
	if !known && (query.Has("after") || numberIn(r, "page", 1) > 1) {
		refuseGitHub(w, http.StatusUnprocessableEntity, "Pagination with the page parameter is not supported for large datasets")
		return
	}
	end := min(start+min(numberIn(r, "per_page", 30), 100), len(all))
	if end < len(all) {
		first := s.URL + r.URL.Path
		query.Set("after", s.cursorAt(end))
		w.Header().Set("Link", fmt.Sprintf(`<%s>; rel="first", <%s?%s>; rel="next"`, first, first, query.Encode()))
	}
	reply(w, http.StatusOK, append([]object{}, all[start:end]...))
}

func (s *Server) listIssues(w http.ResponseWriter, r *http.Request) {
	var all []object
	for _, number := range slices.Backward(s.inSource()) {
		if issue, state := s.gitHubIssue(number), cmp.Or(r.FormValue("state"), "open"); state == "all" || state == issue["state"] {
			all = append(all, issue)
		}
	}
	s.page(w, r, all)
}

func (s *Server) gitHubIssue(number int) object {
	issue, labels := s.issues[number-1], []object{}
	for _, name := range issue.Labels {
		labels = append(labels, object{"name": name})
	}
	out := object{
		"number": number, "title": issue.Title, "html_url": s.URL + "/" + s.gitHubPath(number), "labels": labels, "comments": len(issue.Comments),
		"state": map[bool]string{false: "open", true: "closed"}[issue.Closed], "milestone": nil, "body": nil, "created_at": "2026-11-02T09:00:00Z",
	}
	if !s.noDependencies {
		s.addDependencies(issue, out)
	}
	if issue.Sprint != "" {
		out["milestone"] = object{"title": issue.Sprint}
	}
	if issue.PullRequest {
		out["pull_request"] = object{"merged_at": nil}
	}
	return out
}

func (s *Server) gitHubPath(number int) string {
	return strings.Replace(s.currentKey(number), "#", "/issues/", 1)
}

func (s *Server) addDependencies(issue *Issue, to object) {
	open := 0
	for _, blocker := range issue.BlockedBy {
		if !s.issues[blocker-1].Closed {
			open++
		}
	}
	to["issue_dependencies_summary"] = object{"blocked_by": open, "total_blocked_by": len(issue.BlockedBy)}
	if issue.Parent != 0 {
		to["parent_issue_url"] = s.URL + gitHubAPI + "/repos/" + s.gitHubPath(issue.Parent)
	}
}

func (s *Server) listBlockers(w http.ResponseWriter, r *http.Request, number int) {
	if s.noDependencies {
		refuseGitHub(w, http.StatusNotFound, "Not Found")
		return
	}
	var all []object
	for _, blocker := range s.issues[number-1].BlockedBy {
		if !s.issues[blocker-1].Hidden {
			all = append(all, s.gitHubIssue(blocker))
		}
	}
	s.page(w, r, all)
}

func gitHubUser(login string) object {
	return object{"login": login, "type": map[bool]string{false: "User", true: "Bot"}[strings.HasSuffix(login, "[bot]")]}
}

func gitHubComment(c Comment) object {
	return object{"id": c.ID, "user": gitHubUser(c.Author), "body": c.Body, "created_at": "2026-12-01T09:00:00Z"}
}

func (s *Server) listComments(w http.ResponseWriter, r *http.Request, number int) {
	var all []object
	for _, comment := range s.issues[number-1].Comments {
		all = append(all, gitHubComment(comment))
	}
	s.page(w, r, all)
}

func readGitHubComment(w http.ResponseWriter, r *http.Request) (body string, ok bool) {
	var in struct {
		Body string `json:"body"`
	}
	if ok = decode(r, &in) && in.Body != "" && utf8.RuneCountInString(in.Body) <= 65536; !ok {
		reply(w, http.StatusUnprocessableEntity, object{
			"message": "Validation Failed", "errors": []object{{"message": "Body is blank or too long (maximum is 65536 characters)"}},
		})
	}
	return in.Body, ok
}

func (s *Server) addGitHubComment(w http.ResponseWriter, r *http.Request, number int) {
	if body, ok := readGitHubComment(w, r); ok {
		reply(w, http.StatusCreated, gitHubComment(*s.add(s.issues[number-1], Comment{Author: s.account, Body: body})))
	}
}

// editGitHubComment edits any author's comment, as GitHub allows an account that may write to the repository.
func (s *Server) editGitHubComment(w http.ResponseWriter, r *http.Request) {
	for _, issue := range s.issues {
		if old := issue.comment(r.PathValue("id")); old != nil {
			if body, ok := readGitHubComment(w, r); ok {
				old.Body = body
				reply(w, http.StatusOK, gitHubComment(*old))
			}
			return
		}
	}
	refuseGitHub(w, http.StatusNotFound, "Not Found")
}

func (s *Server) addGitHubLabels(w http.ResponseWriter, r *http.Request, number int) {
	var in struct {
		Labels []string `json:"labels"`
	}
	if !decode(r, &in) || len(in.Labels) == 0 || slices.ContainsFunc(in.Labels, func(label string) bool {
		return label == "" || utf8.RuneCountInString(label) > 50 || strings.Contains(label, ",")
	}) {
		refuseGitHub(w, http.StatusUnprocessableEntity, "Validation Failed")
		return
	}
	for _, label := range in.Labels {
		s.issues[number-1].label(label)
	}
	reply(w, http.StatusOK, s.gitHubIssue(number)["labels"])
}
