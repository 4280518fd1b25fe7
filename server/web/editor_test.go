package web_test

import (
	"html"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

const (
	saveDraft  = "POST /editor/save"
	asFragment = "Agentfleet-Fragment: 1"
	oneStep    = "steps: [{agent: assistant}]\n"
)

// links gives the addresses that a pattern's group matches.
func (p page) links(pattern string) (addresses []string) {
	for _, found := range regexp.MustCompile(pattern).FindAllStringSubmatch(p.Body.String(), -1) {
		addresses = append(addresses, html.UnescapeString(found[1]))
	}
	return addresses
}

func TestASavedPipelineOpensWhateverItsName(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	for typed, name := range map[string]string{
		"größe": "größe", "計画": "計画", "योजना": "योजना", "Release v1.2": "Release-v1.2", "Plan.YML": "Plan", "cafe\u0301": "cafe\u0301",
	} {
		address := b.visit(saveDraft, url.Values{"file": {typed}, "text": {oneStep}}, asFragment).is(http.StatusOK).links(`data-address="([!-~]+)"`)[0]
		b.get(address).has("<h1>" + name + "</h1>")
		start := b.get("/pipelines").links(`(?s)href="` + regexp.QuoteMeta(address) + `".*?href="(/batches/new[^"]*)"`)[0]
		b.get(start).has(`value="` + name + `" selected`)
	}
	b.get("/pipelines/" + url.PathEscape("caf\u00e9"))
	b.visit(saveDraft, url.Values{"file": {"caf\u00e9"}, "text": {oneStep}}).is(http.StatusBadRequest).has("also given by")

	b.write("pipelines/why? #1.yaml", oneStep)
	for _, address := range b.get("/pipelines").links(`href="(/pipelines/[^"]+)"`) {
		b.get(address)
	}
	version := b.get("/pipelines/" + url.PathEscape("why?-#1")).has("cannot be a name").field("version")
	b.visit(saveDraft, url.Values{"file": {"why? #1.yaml"}, "version": {version}, "text": {"name: why\n" + oneStep}}).sets("Location", "/pipelines/why")
}

func TestANameThatCannotWorkIsRefusedWithItsReason(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	for reason, form := range map[string]url.Values{
		"must start with a letter": {"file": {"a/b"}, "text": {oneStep}},
		"too long":                 {"file": {strings.Repeat("計", 90)}, "text": {oneStep}},
		"cannot be a name":         {"file": {"plan"}, "text": {"name: two words\n" + oneStep}},
	} {
		b.visit("POST /editor/check", form).is(http.StatusOK).has(reason).lacks("Valid")
		b.visit(saveDraft, form).is(http.StatusBadRequest).has(reason)
	}
	if entries, _ := os.ReadDir(filepath.Join(b.dir, "pipelines")); len(entries) > 0 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestAnEmptyFileIsFilledAndSavedAgain(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	b.write("pipelines/empty.yaml", "")
	form := url.Values{"file": {"empty.yaml"}, "version": {b.get("/pipelines/empty").field("version")}, "text": {oneStep}}
	next := b.visit(saveDraft, form, asFragment).is(http.StatusOK).field("version")
	// A save whose answer was lost is sent again with the old version.
	b.visit(saveDraft, form, asFragment).is(http.StatusOK).has(next)
	b.visit(saveDraft, with(with(form, "version", next), "text", "# Second\n"+oneStep), asFragment).is(http.StatusOK)
	b.get("/pipelines/empty").has("# Second")

	b.write("pipelines/empty.yaml", "# Not UTF-8: \xff")
	b.visit(saveDraft, form).is(http.StatusConflict).has("cannot be read")
}

func TestAStepsPlaceIsCountedAsABrowserCounts(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	form := url.Values{"agent": {"assistant"}, "text": {"# ö😀\r\nsteps: []\r\n"}}
	b.visit("POST /editor/add-step", form, asFragment).has(`<data value="14">{name: assistant, agent: assistant}</data>`)
	b.visit("POST /editor/add-step", with(form, "text", "steps: [")).is(http.StatusBadRequest).has("No step was added")
}

func TestAMemberTriesChangesButCannotSave(t *testing.T) {
	b := newBrowser(t)
	created, err := b.config.Service.CreateToken(t.Context(), service.Process, protocol.TokenRequest{Name: "ann", Role: protocol.Member, Team: "shop"})
	check(t, err)
	b = b.signedIn(created.Token)
	const reason = "saving needs the admin role, since all teams share these pipelines"
	b.get("/pipelines/sprint-scan").has(reason, `id="add-step"`).lacks(`id="save"`, "readonly")
	form := url.Values{"file": {"mine"}, "text": {oneStep}}
	b.visit("POST /editor/check", form).has("Valid")
	b.visit(saveDraft, form).is(http.StatusForbidden).has("needs the admin role")
}
