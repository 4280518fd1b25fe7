package trackertest

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"
)

const gitHubBodyLimit = 65536

func (f *Forge) gitHubRoutes() http.Handler {
	mux, repository := http.NewServeMux(), gitHubAPI+"/repos/"+f.Path
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { refuseGitHub(w, http.StatusNotFound, "Not Found") })
	mux.HandleFunc("GET "+repository, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, object{"id": 1, "node_id": "R_1", "full_name": f.Path, "default_branch": "main"})
	})
	mux.HandleFunc("GET "+repository+"/pulls", f.listGitHubPulls)
	mux.HandleFunc("POST "+repository+"/pulls", f.openGitHubPull)
	mux.HandleFunc("PATCH "+repository+"/pulls/{number}", f.editGitHubPull)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-GitHub-Request-Id", "1")
		switch authorization := r.Header.Get("Authorization"); {
		case !strings.HasPrefix(r.URL.Path, gitHubAPI+"/"):
			http.NotFound(w, r)
		case authorization == "":
			refuseGitHub(w, http.StatusNotFound, "Not Found")
		case authorization != "Bearer "+f.Token:
			refuseGitHub(w, http.StatusUnauthorized, "Bad credentials")
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

func (p PullRequest) gitHubState() string {
	if p.Open {
		return "open"
	}
	return "closed"
}

func gitHubPull(p PullRequest) object {
	return object{
		"number": p.Number, "html_url": p.URL, "state": p.gitHubState(), "draft": p.Draft, "title": p.Title, "body": p.Body,
		"head": object{"label": "acme:" + p.Branch, "ref": p.Branch, "sha": p.Head, "repo": object{"id": p.headRepository()}},
		"base": object{"label": "acme:" + p.Base, "ref": p.Base, "repo": object{"id": 1}},
	}
}

// listGitHubPulls ignores a head filter that lacks an owner, as GitHub does. Forks have the repository's own owner,
// as an organization's can, so the filter does not leave them out.
func (f *Forge) listGitHubPulls(w http.ResponseWriter, r *http.Request) {
	state, head := cmp.Or(r.FormValue("state"), "open"), r.FormValue("head")
	f.list(w, r, 30, func(p PullRequest) bool {
		return (state == "all" || state == p.gitHubState()) && (!strings.Contains(head, ":") || head == "acme:"+p.Branch)
	}, gitHubPull)
}

func invalidOnGitHub(w http.ResponseWriter, problem object) {
	problem["resource"] = "PullRequest"
	reply(w, http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{problem}})
}

func (f *Forge) openGitHubPull(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Head  string `json:"head"`
		Base  string `json:"base"`
		Title string `json:"title"`
		Body  string `json:"body"`
		Draft bool   `json:"draft"`
	}
	decoded, heads := decode(r, &in), f.heads()
	branch := strings.TrimPrefix(in.Head, "acme:")
	switch {
	case !decoded:
		refuseGitHub(w, http.StatusBadRequest, "Problems parsing JSON")
	case strings.TrimSpace(in.Title) == "":
		invalidOnGitHub(w, object{"field": "title", "code": "missing_field"})
	case heads[in.Base] == "":
		invalidOnGitHub(w, object{"field": "base", "code": "invalid"})
	case heads[branch] == "":
		invalidOnGitHub(w, object{"field": "head", "code": "invalid"})
	case in.Draft && f.noDrafts:
		refuseGitHub(w, http.StatusUnprocessableEntity, "Draft pull requests are not supported in this repository.")
	case utf8.RuneCountInString(in.Title) > 256:
		invalidOnGitHub(w, object{"code": "custom", "message": "title is too long (maximum is 256 characters)"})
	case utf8.RuneCountInString(in.Body) > gitHubBodyLimit:
		invalidOnGitHub(w, object{"code": "custom", "message": "body is too long (maximum is 65536 characters)"})
	case f.duplicate(branch, in.Base) > 0:
		invalidOnGitHub(w, object{"code": "custom", "message": fmt.Sprintf("A pull request already exists for acme:%s.", branch)})
	case f.command("merge-base", "--is-ancestor", heads[branch], heads[in.Base]).Run() == nil:
		invalidOnGitHub(w, object{"code": "custom", "message": fmt.Sprintf("No commits between %s and %s", in.Base, branch)})
	default:
		opened := f.add(PullRequest{Branch: branch, Base: in.Base, Title: in.Title, Body: in.Body, Head: heads[branch], Open: true, Draft: in.Draft})
		reply(w, http.StatusCreated, gitHubPull(opened))
	}
}

func (f *Forge) editGitHubPull(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Body string `json:"body"`
	}
	switch p := f.numbered(r); {
	case p == nil:
		refuseGitHub(w, http.StatusNotFound, "Not Found")
	case !decode(r, &in):
		refuseGitHub(w, http.StatusBadRequest, "Problems parsing JSON")
	case utf8.RuneCountInString(in.Body) > gitHubBodyLimit:
		invalidOnGitHub(w, object{"code": "custom", "message": "body is too long (maximum is 65536 characters)"})
	default:
		p.Body = in.Body
		reply(w, http.StatusOK, gitHubPull(*p))
	}
}
