package web

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"html/template"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"sync"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

// The headers that app.js and the server exchange.
const (
	// fragmentHeader asks for a page's content without its frame.
	fragmentHeader = "Agentfleet-Fragment"
	// locationHeader replaces a redirect, since fetch would follow one without navigating the page.
	locationHeader = "Agentfleet-Location"
	// noticeHeader carries a notice to the script. The script sends it back with each poll, to learn when it is out of date.
	noticeHeader = "Agentfleet-Notice"
)

// How often an open page asks whether it has changed, in milliseconds.
const (
	fastRefresh = 400
	slowRefresh = 2000
)

// frame is what surrounds a page's content.
type frame struct {
	Template, Title, Section string
	// Status defaults to 200.
	Status int
	// Refresh is zero for a page that does not refresh itself.
	Refresh int
}

// layout is what the layout template reads.
type layout struct {
	frame
	Content template.HTML
	// Who has no Role on the sign-in page.
	Who             protocol.Identity
	Notice          notice
	Version, Assets string
	Path            string
	Sections        []string
}

var sections = []string{"batches", "runs", "approvals", "chat", "pipelines", "agents", "spend", "workers"}

// templatesFor parses the templates with the functions by which they offer only what a role may do.
func templatesFor(role protocol.Role) func() (*template.Template, error) {
	return sync.OnceValues(func() (*template.Template, error) {
		return template.New("").Funcs(funcs).Funcs(template.FuncMap{
			"canChange":  func() bool { return role.Includes(protocol.Member) },
			"canApprove": func() bool { return role.Includes(protocol.Approver) },
		}).ParseFS(files, "templates/*.html")
	})
}

var viewerTemplates, memberTemplates, approverTemplates = templatesFor(protocol.Viewer), templatesFor(protocol.Member), templatesFor(protocol.Approver)

func (v *visit) wantsFragment() bool { return v.Header.Get(fragmentHeader) != "" }

// render writes a whole page. A request from the script gets only the content, or 304 if the content has not changed.
func (v *visit) render(f frame, data any) error {
	parse := viewerTemplates
	if v.who.Role.Includes(protocol.Approver) {
		parse = approverTemplates
	} else if v.who.Role.Includes(protocol.Member) {
		parse = memberTemplates
	}
	templates, err := parse()
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if err := templates.ExecuteTemplate(&out, f.Template, data); err != nil {
		return err
	}
	if v.wantsFragment() {
		v.updateShownNotice()
		tag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(out.Bytes()))
		if v.w.Header().Set("ETag", tag); f.Status == 0 && v.Header.Get("If-None-Match") == tag {
			v.w.WriteHeader(http.StatusNotModified)
			return nil
		}
	} else {
		whole := layout{
			frame: f, Content: template.HTML(out.String()), //nolint:gosec // A template has just escaped it.
			Who: v.who.Identity, Notice: v.takeNotice(), Version: v.site.Version, Assets: assetVersion(),
			Path: v.URL.RequestURI(), Sections: sections,
		}
		out.Reset()
		if err := templates.ExecuteTemplate(&out, "layout", whole); err != nil {
			return err
		}
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(cmp.Or(f.Status, http.StatusOK))
	v.w.Write(out.Bytes())
	return nil
}

func (v *visit) refuse(err error) {
	f := frame{Template: "refusal", Title: "That did not work"}
	if _, f.Status = service.Refusal(err); f.Status == http.StatusInternalServerError && v.Context().Err() == nil {
		v.site.Log.Warn("page failed", "route", v.Pattern, "error", err)
	}
	if v.wantsFragment() {
		f.Template = "problem"
	}
	if v.render(f, err) != nil {
		http.Error(v.w, protocol.PageText(err), f.Status)
	}
}

// problemText gives the text of a problem, which templates hold either as an error or as a stored string.
func problemText(problem any) string {
	if err, ok := problem.(error); ok {
		return protocol.PageText(err)
	}
	return fmt.Sprint(problem)
}

func invalid(err error) error { return protocol.Refuse(protocol.Invalid, "%v", err) }

func (v *visit) goTo(path string) error {
	if v.wantsFragment() {
		v.w.Header().Set(locationHeader, path)
		v.w.WriteHeader(http.StatusNoContent)
	} else {
		http.Redirect(v.w, v.Request, path, http.StatusSeeOther)
	}
	return nil
}

// onceKey is the idempotency key of a form, or empty if the form has no once field. The key covers what the form holds,
// so a form that is changed and sent again is a new request.
func (v *visit) onceKey() string {
	if v.PostFormValue("once") == "" {
		return ""
	}
	return fmt.Sprintf("page:%x", sha256.Sum256([]byte(v.URL.Path+"?"+v.PostForm.Encode())))
}

// newOnce is the value for a form's once field. The script makes its own, and a live page must not differ each time it is drawn.
func (v *visit) newOnce() string {
	if v.wantsFragment() {
		return ""
	}
	return rand.Text()
}

// download makes sure that no browser takes what follows for a page.
func (v *visit) download(name string) {
	v.w.Header().Set("Content-Type", "application/octet-stream")
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

const pageSize = 50

// pager links to the neighbours of a page of a list.
type pager struct {
	Previous, Next string
	// From and To count from 1. Total is zero if it is not known.
	From, To, Total int
}

// page asks for one item more than is shown, which tells whether a next page exists.
func (v *visit) page() protocol.Page {
	number, _ := strconv.ParseInt(v.FormValue("page"), 10, 24) // Anything else is the first.
	return protocol.Page{Offset: int(max(number-1, 0)) * pageSize, Limit: pageSize + 1}
}

func paged[Item any](v *visit, items []Item) ([]Item, pager) {
	offset := v.page().Offset
	p := pager{From: offset + 1, To: offset + min(len(items), pageSize)}
	if offset > 0 {
		p.Previous = v.with("page", strconv.Itoa(offset/pageSize))
	}
	if len(items) > pageSize {
		items, p.Next = items[:pageSize], v.with("page", strconv.Itoa(offset/pageSize+2))
	}
	return items, p
}

// with gives this page's URL with one parameter changed. The page number is dropped, unless it is that parameter.
func (v *visit) with(name, value string) string {
	query := v.URL.Query()
	query.Del("page")
	if query.Set(name, value); value == "" {
		query.Del(name)
	}
	return (&url.URL{Path: v.URL.Path, RawQuery: query.Encode()}).String()
}

// choice is one link of a set, of which one is current.
type choice struct {
	Label, Link string
	Count       int
	Current     bool
}
