//go:build unix

package cli_test

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"agentfleet/internal/language/schema"
)

const unpriced = "the reader gives its prices; worker/model/provider runs it"

// illustrations are the fenced blocks that hold nothing to run, by page and first words, with the reason.
var illustrations = map[string]map[string]string{
	"docs/accounts.md": {
		"# models.yaml, once Azure's": unpriced, "# models.yaml, once Google's": unpriced, "# models.yaml, once the gateway's": unpriced,
	},
	"README.md":             {"**It is not known yet": "some lines of the report of make demo's batch"},
	"docs/architecture.md":  {"CLI -> API": "a diagram"},
	"docs/pull-requests.md": {"agentfleet batch run fix-ticket": "it needs a model that writes code; e2e/pulls runs these commands"},
	"docs/reports.md":       {"**Most of the sprint": "a report of a model's verdicts"},
}

// startingFolders are for pages that build on a workspace of examples/. Other pages start in the parent of examples/.
var startingFolders = map[string]string{"docs/attachments.md": "examples/hooks"}

// keylessPages tell their reader where to set a provider's key. The other pages assume that the key is set.
var keylessPages = []string{"docs/getting-started.md", "docs/deployment.md"}

// namedFile matches a block that starts with its file's name, in a comment that may be inside front matter.
var namedFile = regexp.MustCompile(`\A(?:---\n)?# (\S+\.(?:yaml|md))\n`)

// TestTheManualsExamplesRun follows each page from top to bottom, in a folder of its own:
//
//   - A block that names its file is written there, and must pass validate or the chart's schema.
//   - Each command of an sh block must exit 0, or as a comment such as "# exits 3" says.
//   - A text block is part of what the sh block before it printed. Three dots stand for anything.
//
// Any other block must be listed under illustrations.
func TestTheManualsExamplesRun(t *testing.T) {
	t.Parallel()
	for _, page := range manualPages(t) {
		blocks := blocksToCheck(t, page)
		if len(blocks) == 0 {
			continue
		}
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			r := newReader(t, readRepository(t, page))
			r.dir = filepath.Join(r.dir, startingFolders[page])
			if !slices.Contains(keylessPages, page) {
				r.typeIn("export ANTHROPIC_API_KEY=...")
			}
			for _, block := range blocks {
				r.follow(block)
			}
			r.validateFiles()
		})
	}
}

type codeBlock struct{ language, text string }

func blocksToCheck(t *testing.T, page string) (blocks []codeBlock) {
	t.Helper()
	found := 0
next:
	for _, match := range fencedBlock.FindAllStringSubmatch(readRepository(t, page), -1) {
		for start := range illustrations[page] {
			if strings.HasPrefix(match[2], start) {
				found++
				continue next
			}
		}
		blocks = append(blocks, codeBlock{language: match[1], text: match[2]})
	}
	wantEqual(t, "illustrations in "+page+", against those listed", found, len(illustrations[page]))
	return blocks
}

func (r *reader) follow(block codeBlock) {
	r.Helper()
	switch name := namedFile.FindStringSubmatch(block.text); {
	case block.language == "sh":
		r.typeIn(block.text)
	case block.language == "text":
		r.wantPrinted(block.text)
	case name == nil:
		r.Errorf("nothing checks this block. Name its file in a first comment, or list it under illustrations:\n%s", block.text)
	case strings.HasSuffix(name[1], "values.yaml"):
		r.wantChartValues(block.text)
	default:
		if r.unvalidated[name[1]] {
			r.validateFiles()
		}
		r.write(name[1], block.text)
		r.unvalidated[name[1]] = true
	}
}

// validateFiles is called as late as possible, since a page's files may refer to later ones.
func (r *reader) validateFiles() {
	r.Helper()
	if len(r.unvalidated) == 0 {
		return
	}
	// Notices of missing programs and secrets are expected, but a notice that a schema lost a keyword is not.
	if got := r.run(0, "validate").prints("No problems"); strings.Contains(got.stderr, "keyword") {
		r.Error(got.stderr)
	}
	clear(r.unvalidated)
}

func (r *reader) wantChartValues(text string) {
	r.Helper()
	var values any
	r.check(yaml.Unmarshal([]byte(text), &values))
	encoded, err := json.Marshal(values)
	r.check(err)
	if err := schema.Check(json.RawMessage(readRepository(r.T, "helm/agentfleet/values.schema.json")), encoded); err != nil {
		r.Errorf("the chart refuses these values: %v\n%s", err, text)
	}
}

// wantPrinted compares words and ignores spacing, since a table's columns are as wide as the rows that a page leaves out.
func (r *reader) wantPrinted(shown string) {
	r.Helper()
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	pattern := strings.ReplaceAll(regexp.QuoteMeta(words(r.withRealIDs(shown))), `\.\.\.`, ".*")
	if !regexp.MustCompile(pattern).MatchString(words(r.printed)) {
		r.Errorf("the page shows:\n%s\nbut the commands before it printed:\n%s", shown, r.printed)
	}
}
