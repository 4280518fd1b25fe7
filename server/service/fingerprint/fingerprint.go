// Package fingerprint makes the hashes that show whether two scans are of the same ticket, and whether they
// would send the same content to the same models.
package fingerprint

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Hasher hashes the tickets of one batch.
type Hasher struct {
	pipeline, definitions, afterBatch, commits string
	// quoted holds the paths of the placeholders that read a ticket.
	quoted [][]string
}

// New returns a Hasher for the tickets that run under a snapshot. The release is hashed because the binary
// itself affects results, through the lint rules, the built-in tools and a ticket's layout.
func New(release string, snapshot *protocol.Snapshot, skills map[string]protocol.SkillRecord) (Hasher, error) {
	plan := snapshot.Plan
	h := Hasher{pipeline: plan.Name, quoted: quotedPaths(plan)}
	for _, name := range slices.Sorted(maps.Keys(snapshot.Toolbox.Resources)) {
		if git := snapshot.Toolbox.Resources[name].Git; git != nil {
			h.commits += git.Base.Commit
		}
	}
	// The two plans are hashed apart, so that an edit of the overview's prompt runs no ticket again.
	hash := func(part protocol.Plan) (string, error) {
		body, err := json.Marshal(relevant(*snapshot, part, skills))
		return sum(release, string(body)), err
	}
	var err error
	if len(plan.AfterBatch) > 0 {
		if h.afterBatch, err = hash(plan.Of(protocol.Run{AfterBatch: true})); err != nil {
			return h, err
		}
		h.afterBatch += h.commits
	}
	plan.Skip, plan.AfterBatch = "", nil
	h.definitions, err = hash(plan)
	return h, err
}

// quotedPaths lists the paths of the placeholders that read a ticket.
func quotedPaths(plan protocol.Plan) (paths [][]string) {
	for step := range protocol.Walk(plan.Steps) {
		for _, part := range placeholders(step) {
			if part.Source == protocol.SourceTicket {
				paths = append(paths, part.Path)
			}
		}
	}
	return paths
}

// QuotesRelated reports whether a placeholder of the plan reads ${ticket.related}.
func QuotesRelated(plan protocol.Plan) bool {
	return slices.ContainsFunc(quotedPaths(plan), func(path []string) bool { return path[0] == protocol.RelatedField })
}

// AfterBatch returns the hash of the definitions of the after_batch steps. It is empty if there are none.
func (h Hasher) AfterBatch() string { return h.afterBatch }

// Definitions returns the hash of the definitions, which is the same in every Scan.
func (h Hasher) Definitions() string { return h.definitions }

// Scan gives a ticket's three hashes.
func (h Hasher) Scan(t protocol.Ticket) *protocol.Scan {
	content := []string{ticket.Fingerprint(t), statedURL(t)}
	// The fingerprint leaves out the related tickets and fields such as Updated, which a placeholder may still quote.
	for _, path := range h.quoted {
		if path[0] == protocol.RelatedField || path[0] == "links" {
			around, _ := json.Marshal(protocol.Ticket{Related: t.Related, Links: t.Links}) // These fields always encode.
			content = append(content, string(around))
		}
		for _, name := range slices.Sorted(maps.Keys(t.Fields)) {
			if path[0] == "fields" && (len(path) == 1 || strings.EqualFold(path[1], name)) {
				content = append(content, name, string(t.Fields[name]))
			}
		}
	}
	return &protocol.Scan{Subject: Subject(h.pipeline, t), Content: sum(content...), Definitions: h.definitions, Commits: h.commits}
}

// Subject is as in protocol.Scan.
func Subject(pipeline string, t protocol.Ticket) string {
	return sum(append(namespace(t), pipeline, ticket.Fold(t.Key))...)
}

// Corrected is a hash of what a correction is about: the ticket's own content, and which of its blockers are finished.
// Unlike a Scan's Content, it does not change with the ticket's twins, or with the fields that a prompt quotes.
func Corrected(t protocol.Ticket) string {
	var finished []string
	for _, link := range t.Links {
		if link.Type == protocol.BlockedBy && link.Done {
			finished = append(finished, ticket.Fold(link.Key))
		}
	}
	for _, blocker := range cmp.Or(t.Related, &protocol.Related{}).Blockers {
		if blocker.Done {
			finished = append(finished, ticket.Fold(blocker.Key))
		}
	}
	slices.Sort(finished)
	return sum(append(slices.Compact(finished), ticket.Fingerprint(t))...)
}

// statedURL leaves out an inferred URL, which depends on other tickets' attachments, and so can change while this ticket does not.
func statedURL(t protocol.Ticket) string {
	if t.URLInferred {
		return ""
	}
	return t.URL
}

var bareNumber = regexp.MustCompile(`^#?\d+$`)

// namespace distinguishes a ticket from tickets with the same key in other trackers and repositories.
func namespace(t protocol.Ticket) []string {
	if address, err := url.Parse(ticket.Fold(statedURL(t))); err == nil && address.Host != "" {
		// The part of the path after the key may be made from the title, which can change.
		path, _, _ := strings.Cut(address.Path+"/", "/"+ticket.Fold(t.Key)+"/")
		return []string{address.Host, path}
	}
	if t.Project == "" && bareNumber.MatchString(t.Key) {
		return []string{"", "", ticket.Fold(t.Title)}
	}
	return []string{"", ticket.Fold(t.Project)}
}

// relevant clears what cannot change an answer. Everything else counts, so a field that is added to
// snapshots makes tickets run again until it is named here.
func relevant(snapshot protocol.Snapshot, plan protocol.Plan, skills map[string]protocol.SkillRecord) protocol.Snapshot {
	// A skill's counters change with every scan, so the hash covers only whether the skill is enabled.
	library := *cmp.Or(snapshot.Library, &protocol.Library{})
	library.Skills = slices.DeleteFunc(append([]protocol.Skill{}, library.Skills...), func(s protocol.Skill) bool { return skills[s.Name].Disabled })
	snapshot.Library = &library
	agents := snapshot.Agents
	snapshot.Plan, snapshot.Agents = plan, map[string]protocol.Agent{}
	for _, name := range plan.AgentNames() {
		agent := agents[name]
		model := &agent.Model
		model.Price, model.Limits, model.Provider = protocol.Price{}, protocol.RateLimits{}, relevantProvider(model.Provider)
		model.Economy = ""
		snapshot.Agents[name] = agent
	}
	snapshot.Toolbox.Resources = maps.Clone(snapshot.Toolbox.Resources)
	for name, resource := range snapshot.Toolbox.Resources {
		if resource.Landmarks = (protocol.Landmarks{}); resource.Git != nil {
			// A new commit is no new definition, so a Scan has it apart.
			resource.Git = new(*resource.Git)
			resource.Git.Base = protocol.Base{}
		}
		snapshot.Toolbox.Resources[name] = resource
	}
	// Budgets of tokens and money stay, since they lower a call's output limit.
	snapshot.Plan.Description, snapshot.Plan.Budget.MaxTime = "", 0
	snapshot.Plan.Steps = relevantSteps(snapshot.Plan.Steps)
	return snapshot
}

// relevantProvider clears the provider's name and credentials. A header that has no variable stays, since it may switch on
// a feature or choose a gateway's route.
func relevantProvider(p protocol.Provider) protocol.Provider {
	p.Name, p.KeyEnv, p.KeyCommand, p.KeyHeader, p.HeaderEnv = "", "", nil, "", nil
	p.Headers = maps.Clone(p.Headers)
	maps.DeleteFunc(p.Headers, func(_, value string) bool { return strings.Contains(value, "${") })
	return p
}

func relevantSteps(steps []protocol.Step) []protocol.Step {
	steps = slices.Clone(steps)
	for i := range steps {
		step := &steps[i]
		step.Retry, step.Budget.MaxTime, step.Members = protocol.Retry{}, 0, relevantSteps(step.Members)
	}
	return steps
}

func placeholders(step protocol.Step) protocol.Template {
	parts := slices.Clone(step.Input)
	if step.When != nil {
		parts = slices.Concat(parts, step.When.Value, step.When.Operand)
	}
	if step.Fallback != nil {
		parts = append(parts, step.Fallback.Input...)
	}
	if step.Params != nil {
		parts = appendValue(parts, *step.Params)
	}
	return parts
}

func appendValue(parts protocol.Template, value protocol.Value) protocol.Template {
	parts = append(parts, value.Text...)
	for _, item := range value.List {
		parts = appendValue(parts, item)
	}
	for _, name := range slices.Sorted(maps.Keys(value.Object)) {
		parts = appendValue(parts, value.Object[name])
	}
	return parts
}

// sum is cut to 128 bits, since every run stores three hashes.
func sum(texts ...string) string {
	hash := sha256.New()
	for _, text := range texts {
		fmt.Fprintf(hash, "%d:%s", len(text), text)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
