package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"agentfleet/config/yamltree"
	"agentfleet/protocol"
)

// TriggerKind is the key that says what fires a trigger.
type TriggerKind string

// The kinds of trigger.
const (
	OnSchedule      TriggerKind = "schedule"
	OnGitHub        TriggerKind = "github"
	OnJira          TriggerKind = "jira"
	OnSlack         TriggerKind = "slack"
	OnNATS          TriggerKind = "nats"
	OnBatchFinished TriggerKind = "batch_finished"
)

const slackOrigin = "https://hooks.slack.com"

// Triggers is a workspace's triggers.yaml.
type Triggers struct {
	// Problems are those of the file as a whole. Such a problem may hide any entry.
	Problems Problems
	All      []Trigger
	// Notify has at most one notification URL for each team.
	Notify []Notify
}

// NotifyFor gives the URL that is told of a team's batches, or nil. A URL without a team is told only of batches
// without one, since it may lead to a channel that every team reads.
func (t Triggers) NotifyFor(team string) *Notify {
	if i := slices.IndexFunc(t.Notify, func(n Notify) bool { return n.Team == team }); i >= 0 {
		return &t.Notify[i]
	}
	return nil
}

// Notify names the variables that hold the notification URL and, if it is signed, the secret.
type Notify struct {
	Position
	Problems          Problems
	URLEnv, SecretEnv string
	Team              string
}

// Trigger is an entry of triggers.yaml. If it has Problems, the other fields hold what could be read.
type Trigger struct {
	Position
	Problems Problems
	Name     string
	Enabled  bool
	// Team owns the work that the trigger starts.
	Team      string
	Kind      TriggerKind
	Condition Text

	Schedule Schedule
	// SecretEnv names the variable with a webhook's or Slack's signing secret.
	SecretEnv string
	// Command, InChannel and ResponseOrigin are set for Slack.
	Command, ResponseOrigin string
	InChannel               bool
	// Subject and Stream are set for NATS.
	Subject, Stream string
	// Follows is the pipeline whose finished batches fire the trigger.
	Follows Text

	Pipeline, Input                             Text
	Model                                       string
	MaxCost                                     *protocol.Money
	Comment, DryRun, Economy, IncludeRestricted bool
	// Batch is nil for a single run.
	Batch *SavedBatch
}

// SavedBatch has what `batch run` takes beyond a single run's flags.
type SavedBatch struct {
	// Tickets is the source as written, and Path is its resolved path if the source is a file.
	Tickets                                                          Text
	Path                                                             string
	Projects, Statuses, Types, Sprints, Assignees, Labels, Keys, Map []string
	Skip                                                             Text
	Limit, Concurrency                                               int
	Changed, NoSkip                                                  bool
}

const (
	secretAdvice = "put the secret in a variable, and name that with secret_env"
	cronAdvice   = `write it like schedule: {cron: "0 2 * * *", timezone: Europe/Berlin}`
	batchAdvice  = "it goes under batch, beside the batch's pipeline"
)

var (
	triggerKinds = []string{"schedule", "github", "jira", "slack", "nats", "batch_finished"}
	workKeys     = []string{"pipeline", "model", "max_cost_usd", "comment", "dry_run", "economy", "include_restricted"}
	triggerShape = shape{
		keys: slices.Concat(triggerKinds, workKeys, []string{"input", "batch", "condition", "enabled", "team"}),
		misplaced: map[string]string{
			"cron": cronAdvice, "timezone": cronAdvice, "tickets": batchAdvice, "changed": batchAdvice, "concurrency": batchAdvice,
			"webhook": "use github or jira", "event": "use nats or batch_finished", "agent": "pipeline also takes an agent's name",
			"when": `did you mean "condition"?`, "if": `did you mean "condition"?`,
		},
	}
	savedBatchShape = shape{
		keys: slices.Concat(workKeys, []string{
			"tickets", "project", "status", "type", "sprint", "assignee", "label", "key", "skip", "no_skip", "limit", "map", "changed", "concurrency",
		}),
		misplaced: map[string]string{"team": "it goes one level up, beside batch", "filters": "filters such as status and sprint stand directly under batch"},
	}
	slashCommand = regexp.MustCompile(`^/[^\s/]+$`)
	// A subject's first word is never a wildcard, which would also match the fleet's own messages.
	natsSubject = regexp.MustCompile(`^[^\s.*>]+(\.([^\s.*>]+|\*))*(\.>)?$`)
)

func secretShape(keys ...string) shape {
	return shape{keys: append(keys, "secret_env"), misplaced: map[string]string{
		"secret": secretAdvice, "signing_secret": secretAdvice, "condition": "it goes one level up, beside pipeline",
		"url": "a notification URL is a secret; put it in a variable, and name that with url_env",
	}}
}

// secret returns the variable that KEY_env names. If the file has the secret itself, record has already refused it.
func (r record) secret(key string) string {
	if r.explained[key] {
		return ""
	}
	return r.need(key + "_env").variable()
}

// LoadTriggers reads the triggers of one folder. Personal triggers are not read, because they would fire in every workspace.
func LoadTriggers(dir string) (t Triggers) {
	home := folder{files: diskFolder(dir)}
	root := home.parseNamed(home.list(".", &t.Problems), "triggers", "a triggers file").record(shapeOf("triggers", "notify"))
	for _, v := range root.get("triggers").entries() {
		t.All = append(t.All, readTrigger(v.entry("trigger"), v.name, dir))
	}
	for _, v := range root.get("notify").oneOrList() {
		r := v.isolated().record(secretShape("url_env", "team"))
		notify := Notify{Position: r.position(), URLEnv: r.secret("url"), SecretEnv: r.get("secret_env").variable(), Team: r.get("team").team()}
		if t.NotifyFor(notify.Team) != nil {
			r.refuse("notify has an earlier entry for the same team; a team has one URL")
		}
		notify.Problems = r.problems
		t.Notify = append(t.Notify, notify)
	}
	t.Problems = append(t.Problems, root.problems...)
	return t
}

func readTrigger(v value, name, dir string) Trigger {
	if !toolName.MatchString(name) {
		v.refuse("a trigger's name has at most 64 letters (A to Z), digits, hyphens and underscores")
	}
	r := v.record(triggerShape)
	t := Trigger{Position: r.position(), Name: name, Enabled: r.get("enabled").flag(true), Condition: r.get("condition").filled()}
	t.Team = r.get("team").team()
	for _, kind := range triggerKinds {
		if _, written := r.entry(kind); written && t.Kind != "" {
			r.get(kind).refuse("%s has both %s and %s; give each a trigger of its own", r.name, t.Kind, kind)
		} else if written {
			t.Kind = TriggerKind(kind)
			t.readCause(r.get(kind))
		}
	}
	if t.Kind == "" && r.lacks(append([]string{"cron", "webhook", "event"}, triggerKinds...)...) {
		r.refuse("%s needs one of %s", r.name, strings.Join(triggerKinds, ", "))
	}
	switch webhook := t.Kind == OnGitHub || t.Kind == OnJira; {
	case webhook && r.lacks("condition", "when", "if"):
		r.refuse(`%s needs a condition that says which events start work, such as 'event.action == "%s"'`,
			r.name, map[TriggerKind]string{OnGitHub: "opened", OnJira: "created"}[t.Kind])
	case t.Kind == OnSchedule && t.Condition.Given():
		r.get("condition").refuse("a schedule has no event for a condition to test; a batch's skip leaves out tickets")
	}
	if batch := r.get("batch"); batch.given() {
		for _, key := range append([]string{"input"}, workKeys...) {
			if r.get(key).given() {
				r.get(key).refuse("%s cannot stand beside batch, which takes its own pipeline, tickets and options", key)
			}
		}
		t.readBatch(batch.record(savedBatchShape), dir)
	} else {
		t.readWork(r)
		t.Input = r.get("input").text()
	}
	t.Problems = r.problems
	return t
}

func (t *Trigger) readCause(v value) {
	switch t.Kind {
	case OnSchedule:
		t.Schedule = v.schedule()
	case OnGitHub, OnJira:
		t.SecretEnv = v.record(secretShape()).secret("secret")
	case OnSlack:
		r := v.record(secretShape("command", "in_channel", "response_origin"))
		t.SecretEnv, t.InChannel = r.secret("secret"), r.get("in_channel").flag(false)
		t.ResponseOrigin = cmp.Or(r.get("response_origin").origin(), slackOrigin)
		command := r.need("command").filled()
		if t.Command = "/" + strings.TrimPrefix(strings.ToLower(command.Value), "/"); command.Given() && !slashCommand.MatchString(t.Command) {
			r.get("command").refuse("command must be one word, such as /scan")
		}
	case OnNATS:
		r := v.record(shapeOf("subject", "stream"))
		t.Subject, t.Stream = r.need("subject").subject(), r.get("stream").filled().Value
		if strings.ContainsAny(t.Stream, " \t.*>/\\") {
			r.get("stream").refuse("stream must be the name of a JetStream stream, which has no spaces, dots, slashes or wildcards")
		}
	case OnBatchFinished:
		t.Follows = v.record(shapeOf("pipeline")).need("pipeline").filled()
	}
}

// team keeps a name that it refuses, so that the entry cannot be taken for one without a team.
func (v value) team() string {
	typed := v.filled()
	team, err := protocol.ParseTeam(typed.Value)
	if typed.Value != "" && err != nil {
		v.refuse("%v", err)
	}
	return cmp.Or(team, typed.Value)
}

// oneOrList reads a list, or one value as a list of one. An absent value is an empty list.
func (v value) oneOrList() []value {
	if !v.given() || v.node.Kind == yamltree.List {
		return v.items(v.name)
	}
	return []value{v}
}

func (v value) subject() string {
	subject := v.filled()
	switch first, _, _ := strings.Cut(subject.Value, "."); {
	case !subject.Given():
	case !natsSubject.MatchString(subject.Value):
		v.refuse("subject must be words with dots between, such as builds.failed; any but the first may be *, and the last >")
	case first == "agentfleet" || first == "_INBOX" || strings.HasPrefix(first, "$"):
		v.refuse("subjects under %s carry the fleet's or NATS's own messages; choose another", first)
	}
	return subject.Value
}

func (v value) origin() string {
	origin, ok := webOrigin(v.word().Value)
	if v.given() && !ok {
		v.refuse("%s must be a scheme and a host, such as %s", v.name, slackOrigin)
	}
	return origin
}

func (t *Trigger) readWork(r record) {
	t.Pipeline, t.Model = r.need("pipeline").filled(), r.get("model").filled().Value
	t.Comment, t.DryRun = r.get("comment").flag(false), r.get("dry_run").flag(false)
	t.Economy, t.IncludeRestricted = r.get("economy").flag(false), r.get("include_restricted").flag(false)
	if amount, given := r.get("max_cost_usd").money(); given {
		t.MaxCost = &amount
	}
}

func (t *Trigger) readBatch(r record, dir string) {
	t.readWork(r)
	b := &SavedBatch{
		Tickets: r.need("tickets").filled(), Skip: r.get("skip").filled(), Changed: r.get("changed").flag(false),
		NoSkip:      r.get("no_skip").flag(false),
		Limit:       int(r.get("limit").count(1, protocol.MaxBatchTickets)),
		Concurrency: int(r.get("concurrency").count(1, protocol.MaxConcurrency)),
		Projects:    r.get("project").wanted(), Statuses: r.get("status").wanted(), Types: r.get("type").wanted(),
		Sprints: r.get("sprint").wanted(), Assignees: r.get("assignee").wanted(), Labels: r.get("label").wanted(), Keys: r.get("key").wanted(),
	}
	for _, column := range r.get("map").entries() {
		b.Map = append(b.Map, column.name+"="+column.word().Value)
	}
	if b.Path = pathFrom(dir, b.Tickets.Value); b.Tickets.Value == "-" {
		r.get("tickets").refuse("a trigger has no standard input; name a file, jira:JQL or github:OWNER/REPO")
	}
	t.Batch = b
}

// wanted reads a filter: a list of values, or one value that is not split at commas.
func (v value) wanted() (values []string) {
	for _, item := range v.oneOrList() {
		values = append(values, item.word().Value)
	}
	if v.given() && (len(values) == 0 || slices.Contains(values, "")) {
		v.refuse("%s has an empty value; leave the filter out to take every ticket", v.name)
	}
	return values
}
