package trackertest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	gitLabAPI       = "/api/v4"
	gitLabBodyLimit = 1 << 20
)

var gitLabDraft = regexp.MustCompile(`(?i)^(draft:|\[draft\]|\(draft\))`)

// refuseGitLab takes the three shapes of GitLab's messages.
func refuseGitLab[M string | []string | map[string][]string](w http.ResponseWriter, status int, message M) {
	reply(w, status, object{"message": message})
}

func (f *Forge) gitLabRoutes() http.Handler {
	// The project's name is one segment of the path, so its slashes must arrive escaped.
	mux, project := http.NewServeMux(), gitLabAPI+"/projects/"+url.PathEscape(f.Path)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuseGitLab(w, http.StatusNotFound, "404 Project Not Found")
	})
	mux.HandleFunc("GET "+project, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, object{"id": 1, "path_with_namespace": f.Path, "default_branch": "main"})
	})
	mux.HandleFunc("GET "+project+"/merge_requests", func(w http.ResponseWriter, r *http.Request) {
		state := cmp.Or(r.FormValue("state"), "all")
		f.list(w, r, 20, func(p PullRequest) bool {
			return (state == "all" || state == p.gitLabState()) && cmp.Or(r.FormValue("source_branch"), p.Branch) == p.Branch
		}, mergeRequest)
	})
	mux.HandleFunc("POST "+project+"/merge_requests", f.openMergeRequest)
	mux.HandleFunc("PUT "+project+"/merge_requests/{number}", f.editMergeRequest)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Gitlab-Meta", `{"version":"1"}`)
		switch {
		case !strings.HasPrefix(r.URL.Path, gitLabAPI+"/"):
			http.Redirect(w, r, "/users/sign_in", http.StatusFound)
		case r.Header.Get("Authorization") != "Bearer "+f.Token:
			refuseGitLab(w, http.StatusUnauthorized, "401 Unauthorized")
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

func (p PullRequest) gitLabState() string {
	if p.Open {
		return "opened"
	}
	return "closed"
}

func mergeRequest(p PullRequest) object {
	return object{
		"id": 9000 + p.Number, "iid": p.Number, "web_url": p.URL, "state": p.gitLabState(), "draft": p.Draft, "title": p.Title, "description": p.Body,
		"sha": p.Head, "source_branch": p.Branch, "target_branch": p.Base, "source_project_id": p.headRepository(), "target_project_id": 1,
	}
}

func invalidOnGitLab(w http.ResponseWriter, field, problem string) {
	refuseGitLab(w, http.StatusBadRequest, map[string][]string{field: {problem}})
}

func (f *Forge) openMergeRequest(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Source      string `json:"source_branch"`
		Target      string `json:"target_branch"`
		Title       string `json:"title"`
		Description string `json:"description"`
	}
	decoded, heads := decode(r, &in), f.heads()
	switch other := f.duplicate(in.Source, in.Target); {
	case !decoded || in.Title == "":
		reply(w, http.StatusBadRequest, object{"error": "title is missing"})
	case heads[in.Source] == "":
		invalidOnGitLab(w, "source_branch", "does not exist")
	case heads[in.Target] == "":
		invalidOnGitLab(w, "target_branch", "does not exist")
	case utf8.RuneCountInString(in.Title) > 255:
		invalidOnGitLab(w, "title", "is too long (maximum is 255 characters)")
	case len(in.Description) > gitLabBodyLimit:
		invalidOnGitLab(w, "description", "is too long")
	case other > 0:
		refuseGitLab(w, http.StatusConflict, []string{fmt.Sprintf("Another open merge request already exists for this source branch: !%d", other)})
	default:
		reply(w, http.StatusCreated, mergeRequest(f.add(PullRequest{
			Branch: in.Source, Base: in.Target, Title: in.Title, Body: in.Description, Head: heads[in.Source],
			Open: true, Draft: gitLabDraft.MatchString(in.Title),
		})))
	}
}

func (f *Forge) editMergeRequest(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Description string `json:"description"`
	}
	switch p := f.numbered(r); {
	case p == nil:
		refuseGitLab(w, http.StatusNotFound, "404 Not found")
	case !decode(r, &in) || len(in.Description) > gitLabBodyLimit:
		invalidOnGitLab(w, "description", "is invalid")
	default:
		p.Body = in.Description
		reply(w, http.StatusOK, mergeRequest(*p))
	}
}
