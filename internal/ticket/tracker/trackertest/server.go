// Package trackertest runs a loopback Jira Cloud, Jira Data Center or GitHub that is as strict as the
// vendors' documents say: in authentication, paging, limits and the shape of what is written.
package trackertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Kind is a tracker.
type Kind string

// The trackers.
const (
	Cloud      Kind = "cloud"
	DataCenter Kind = "datacenter"
	GitHub     Kind = "github"
)

// The credentials that a Server takes, and the account that they belong to.
const (
	Token   = "loopback-tracker-token"
	Email   = "lead-1@example.com"
	Account = "lead-1"
)

// Repository holds the issues of the GitHub server, as the project OPS does on a Jira server.
const Repository = "acme/shop"

// Moved issues are in another repository or project.
const (
	otherRepository = "acme/web"
	otherProject    = "WEB"
)

// Issue is a ticket on the tracker.
type Issue struct {
	Title, Sprint string
	// Description and Criteria, a custom field, are served only by Jira.
	Description, Criteria string
	Closed                bool
	// PullRequest makes the issue a pull request, which GitHub lists among the issues.
	PullRequest bool
	// ServiceDesk puts the issue in a Jira Service Management project.
	ServiceDesk bool
	Labels      []string
	Comments    []Comment
	// Points, Due and SecurityLevel are served only by Jira.
	Points             float64
	Due, SecurityLevel string
	// Parent and BlockedBy hold the numbers of other issues.
	Parent    int
	BlockedBy []int
	// Moved takes the issue out of Source. It has its MovedKey, and its first key still leads to it.
	Moved bool
	// Hidden takes the issue out of the account's sight, but links still name it, as they do just after the change.
	// GitHub counts such a blocker, and does not list it.
	Hidden bool
}

// Comment is a comment on an Issue. An Author that ends in [bot] is an app.
type Comment struct {
	ID     int
	Author string
	// Body is Markdown, wiki markup, or the text of Document.
	Body string
	// Document is what Cloud was sent.
	Document json.RawMessage
	// Internal is set if Jira Service Management would hide the comment from customers.
	Internal bool
}

// Request records a request that the server received.
type Request struct {
	Method, Path string
	At           time.Time
}

// Interceptor receives a request first, and may answer it or pass it on to the tracker.
type Interceptor func(w http.ResponseWriter, r *http.Request, tracker http.Handler)

// Server is a running tracker, and is safe for concurrent use.
type Server struct {
	Kind Kind
	// URL is the site's address. Data Center's has a path.
	URL string

	mu        sync.Mutex
	issues    []*Issue
	comments  int
	requests  []Request
	intercept Interceptor
	// account is the account that Token belongs to.
	account string
	// cursors maps each page cursor that was given out to its offset in the list.
	cursors map[string]int

	noDependencies bool
}

// New starts a tracker with issues numbered from 1, each titled "A ticket".
func New(tb testing.TB, kind Kind, issues int) *Server {
	tb.Helper()
	s := &Server{Kind: kind, account: Account, cursors: map[string]int{}}
	for range issues {
		s.issues = append(s.issues, &Issue{Title: "A ticket"})
	}
	routes := s.jiraRoutes
	if kind == GitHub {
		routes = s.gitHubRoutes
	}
	handler := routes()
	tracker := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		handler.ServeHTTP(w, r)
	})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, Request{r.Method, r.URL.Path, time.Now()})
		intercept := s.intercept
		s.mu.Unlock()
		if intercept == nil {
			tracker(w, r)
		} else {
			intercept(w, r, tracker)
		}
	}))
	if s.URL = "http://" + server.Listener.Addr().String(); kind == DataCenter {
		s.URL += contextPath
	}
	server.Start()
	tb.Cleanup(server.Close)
	return s
}

// Env gives the variables that point agentfleet at the tracker, as NAME=VALUE.
func (s *Server) Env() []string {
	switch s.Kind {
	case Cloud:
		return []string{"JIRA_URL=" + s.URL, "JIRA_EMAIL=" + Email, "JIRA_API_TOKEN=" + Token}
	case DataCenter:
		return []string{"JIRA_URL=" + s.URL, "JIRA_PERSONAL_TOKEN=" + Token}
	default:
		return []string{"GITHUB_API_URL=" + s.URL + gitHubAPI, "GITHUB_TOKEN=" + Token}
	}
}

// Getenv reads Env, and then further NAME=VALUE pairs, of which the last wins.
func (s *Server) Getenv(further ...string) func(string) string {
	values := map[string]string{}
	for _, pair := range append(s.Env(), further...) {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

// Source is the value of --tickets that gives all issues.
func (s *Server) Source() string {
	if s.Kind == GitHub {
		return "github:" + Repository
	}
	return "jira:project = OPS"
}

// Key is the ticket key of an issue.
func (s *Server) Key(number int) string {
	if s.Kind == GitHub {
		return fmt.Sprintf("%s#%d", Repository, number)
	}
	return fmt.Sprintf("OPS-%d", number)
}

// MovedKey is the ticket key of an issue that is Moved.
func (s *Server) MovedKey(number int) string {
	if s.Kind == GitHub {
		return fmt.Sprintf("%s#%d", otherRepository, number)
	}
	return fmt.Sprintf("%s-%d", otherProject, number)
}

func (s *Server) currentKey(number int) string {
	if s.issues[number-1].Moved {
		return s.MovedKey(number)
	}
	return s.Key(number)
}

// find gives the number of the issue that a key leads to, or zero if the account sees no such issue.
func (s *Server) find(key string) int {
	number, _ := strconv.Atoi(key[strings.LastIndexAny(key, "-#")+1:])
	if number < 1 || number > len(s.issues) || s.issues[number-1].Hidden ||
		!strings.EqualFold(key, s.Key(number)) && !strings.EqualFold(key, s.currentKey(number)) {
		return 0
	}
	return number
}

// inSource gives the numbers of the issues that Source finds.
func (s *Server) inSource() (numbers []int) {
	for i, issue := range s.issues {
		if !issue.Moved && !issue.Hidden {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}

// WithoutDependencies makes the server an older GitHub Enterprise Server, which has no blockers and no parents.
func (s *Server) WithoutDependencies() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noDependencies = true
}

// Page is the address of an issue's page.
func (s *Server) Page(number int) string {
	if s.Kind == GitHub {
		return fmt.Sprintf("%s/%s/issues/%d", s.URL, Repository, number)
	}
	return s.URL + "/browse/" + s.Key(number)
}

// Issue gives a copy of an issue.
func (s *Server) Issue(number int) Issue {
	s.mu.Lock()
	defer s.mu.Unlock()
	issue := *s.issues[number-1]
	issue.Labels, issue.Comments = slices.Clone(issue.Labels), slices.Clone(issue.Comments)
	return issue
}

// Edit changes an issue as a person would.
func (s *Server) Edit(number int, change func(*Issue)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s.issues[number-1])
}

// Say adds a person's comment to an issue.
func (s *Server) Say(number int, author, body string) {
	s.Edit(number, func(issue *Issue) { s.add(issue, Comment{Author: author, Body: body}) })
}

func (s *Server) add(issue *Issue, comment Comment) *Comment {
	s.comments++
	comment.ID = 10000 + s.comments
	issue.Comments = append(issue.Comments, comment)
	return &issue.Comments[len(issue.Comments)-1]
}

// ActAs gives the token to another account.
func (s *Server) ActAs(account string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.account = account
}

// Intercept replaces the interceptor; nil removes it.
func (s *Server) Intercept(intercept Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// NextWrite intercepts only the next request that is not a GET.
func (s *Server) NextWrite(intercept Interceptor) {
	s.Intercept(func(w http.ResponseWriter, r *http.Request, tracker http.Handler) {
		if r.Method == http.MethodGet {
			tracker.ServeHTTP(w, r)
			return
		}
		s.Intercept(nil)
		intercept(w, r, tracker)
	})
}

// LoseReply lets a request take effect, and then drops the connection.
func LoseReply(_ http.ResponseWriter, r *http.Request, tracker http.Handler) {
	tracker.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// Answer replies instead of the tracker. The header arguments alternate between names and values.
func Answer(status int, body string, header ...string) Interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		w.Write([]byte(body))
	}
}

// Requests lists every request that the server received, including those that it refused.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Writes lists the Requests that are not reads.
func (s *Server) Writes() []Request {
	return slices.DeleteFunc(s.Requests(), func(r Request) bool { return r.Method == http.MethodGet })
}

// object is JSON as a vendor writes it.
type object = map[string]any

func reply(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // An error means only that the client has gone.
}

// decode refuses unknown members, which the real trackers refuse or silently drop.
func decode(r *http.Request, into any) bool {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	return r.Header.Get("Content-Type") == "application/json" && decoder.Decode(into) == nil
}

func (s *Server) cursorAt(offset int) string {
	cursor := fmt.Sprintf("Y3Vyc29y+%d==", len(s.cursors))
	s.cursors[cursor] = offset
	return cursor
}

func (issue *Issue) label(name string) {
	if !slices.Contains(issue.Labels, name) {
		issue.Labels = append(issue.Labels, name)
	}
}

func (issue *Issue) comment(id string) *Comment {
	for i := range issue.Comments {
		if fmt.Sprint(issue.Comments[i].ID) == id {
			return &issue.Comments[i]
		}
	}
	return nil
}
