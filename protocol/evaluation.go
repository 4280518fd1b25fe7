package protocol

import (
	"encoding/json"
	"slices"
)

// Case is a ticket with the vars that a right result has. Its JSON form, one to a line, is the format of a file of cases.
type Case struct {
	Ticket Ticket `json:"ticket"`
	// Expect is read as the Values of a CorrectionRequest are.
	Expect Vars `json:"expect"`
	// LabelledBy is LabelledByModel if no person chose the expected values.
	LabelledBy string `json:"labelled_by,omitempty"`
}

// LabelledByModel marks a case whose expected values a model chose.
const LabelledByModel = "model"

// EvaluationRequest runs cases through one variant, or through two to compare the second with the first.
type EvaluationRequest struct {
	Variants []VariantRequest `json:"variants"`
	// Repeat is how often each variant answers each case; zero means once.
	Repeat int `json:"repeat,omitempty"`
	// CasesPath is the absolute path of the file that the cases came from, if any. It is refused if a variant's tools could read it.
	CasesPath string `json:"cases_path,omitempty"`
	// MaxCost is the cap of all variants together. The fields from here to Cases are as in a BatchRequest.
	MaxCost           *Money   `json:"max_cost_usd,omitempty"`
	DryRun            bool     `json:"dry_run,omitempty"`
	Economy           bool     `json:"economy,omitempty"`
	IncludeRestricted bool     `json:"include_restricted,omitempty"`
	Concurrency       int      `json:"concurrency,omitempty"`
	Selection         string   `json:"selection,omitempty"`
	Notices           []string `json:"notices,omitempty"`
	Trigger           Trigger  `json:"trigger,omitempty"`
	TriggeredBy       string   `json:"triggered_by,omitempty"`
	IdempotencyKey    string   `json:"-"`
	Cases             []Case   `json:"cases"`
}

// VariantRequest names a pipeline or an agent, and the model for its agents that have no binding.
type VariantRequest struct {
	Name  string `json:"name"`
	Model string `json:"model,omitempty"`
}

// Variant is what a batch of an evaluation stores about its part. The batch holds all cases once for each repeat.
type Variant struct {
	Name string `json:"name"`
	// Batches lists the batch of each variant. The first one's id is also the evaluation's.
	Batches []string `json:"batches"`
	Repeat  int      `json:"repeat"`
	// ModelLabelled counts the cases that are LabelledByModel.
	ModelLabelled int `json:"model_labelled,omitempty"`
	// Weight is the most that the batch was estimated to cost. The variants share the cap in proportion to it.
	Weight Money `json:"weight"`
	// Digest is a hash of the cases and of every variant's definitions.
	Digest string `json:"digest"`
}

// EvaluationView is an evaluation as users see it. Its Summary and Counts add up those of its variants' batches.
type EvaluationView struct {
	Summary
	Counts        Counts        `json:"counts"`
	Selection     string        `json:"selection,omitempty"`
	Repeat        int           `json:"repeat"`
	ModelLabelled int           `json:"model_labelled,omitempty"`
	Variants      []VariantView `json:"variants"`
	// SlowedBy is as in BatchView.
	SlowedBy string `json:"slowed_by,omitempty"`
	// Comparison and Results are set, like each variant's Score, once a real run has completed. Comparison needs two variants.
	Comparison *VariantComparison `json:"comparison,omitempty"`
	Results    []CaseResult       `json:"results,omitempty"`
	// PickedUp is set in the answer to a submission that found the same evaluation unfinished, and went on with that.
	PickedUp bool `json:"picked_up,omitempty"`
}

// Scored reports whether the view has scores.
func (e EvaluationView) Scored() bool { return e.Results != nil }

// HasSpareCap reports whether one variant waits at its share of the cap while another has ended below its own. A resume
// hands that money over.
func (e EvaluationView) HasSpareCap() bool {
	return e.Pause != nil && e.Pause.Cause == PauseCap &&
		slices.ContainsFunc(e.Variants, func(v VariantView) bool { return v.Status == Completed && v.Cost < v.MaxCost })
}

// VariantView is one variant of an evaluation.
type VariantView struct {
	Name     string   `json:"name"`
	Batch    string   `json:"batch"`
	Pipeline string   `json:"pipeline"`
	Models   []string `json:"models"`
	Status   Status   `json:"status"`
	Cases    int      `json:"cases"`
	Cost     Money    `json:"cost_usd"`
	// MaxCost is the variant's share of the cap.
	MaxCost  Money     `json:"max_cost_usd"`
	Estimate *Estimate `json:"estimate,omitempty"`
	*Score
}

// Score is how a variant did.
type Score struct {
	Passed int `json:"passed"`
	// Share is Passed divided by the number of cases, and Interval is Wilson's 95% interval around it.
	Share    float64    `json:"score"`
	Interval [2]float64 `json:"interval"`
	// Failed has the keys of the cases with a run that gave no answer, and Unstable of those whose repeats disagree.
	Failed   []string `json:"failed"`
	Unstable []string `json:"unstable"`
	// Simulated counts the cases in which a tool was not run, since it would have changed something or needed approval.
	Simulated int `json:"simulated,omitempty"`
	// Retried counts the cases with a run that a person has retried, and that so had more chances than the others.
	Retried int `json:"retried,omitempty"`
	// CostPerThousand is a thousand times the mean cost of a run. A run that failed counts if it was paid for. One that was
	// charged a worst case counts only if all were, and CostIsWorstCase is then set.
	CostPerThousand Money `json:"cost_per_thousand_usd"`
	CostIsWorstCase bool  `json:"cost_is_worst_case,omitempty"`
	// Confusion counts the cases with each pair of expected value and answer.
	Confusion []Confusion `json:"confusion"`
}

// Confusion is one cell of a field's confusion table. Answer is absent for a case that has none.
type Confusion struct {
	Field    string          `json:"field"`
	Expected json.RawMessage `json:"expected"`
	Answer   json.RawMessage `json:"answer,omitempty"`
	Cases    int             `json:"cases"`
}

// VariantComparison compares the second variant with the first, on the cases that only one of them got right.
type VariantComparison struct {
	Verdict ComparisonVerdict `json:"verdict"`
	// P is the two-sided p-value of McNemar's exact test.
	P float64 `json:"p"`
	// Gained has the keys of the cases that only the second variant got right, and Lost of those that only the first did.
	Gained []string `json:"gained"`
	Lost   []string `json:"lost"`
}

// ComparisonVerdict says how the second variant did against the first.
type ComparisonVerdict string

// The verdicts of a comparison.
const (
	Better     ComparisonVerdict = "better"
	Worse      ComparisonVerdict = "worse"
	CannotTell ComparisonVerdict = "cannot_tell"
)

// CaseResult is one case, with each variant's answer to it.
type CaseResult struct {
	Key     string       `json:"key"`
	Title   string       `json:"title"`
	Expect  Vars         `json:"expect"`
	Answers []CaseAnswer `json:"answers"`
}

// CaseAnswer is how one variant did on one case. Right counts its right repeats, and the case has Passed if most were right.
type CaseAnswer struct {
	Passed bool `json:"passed"`
	Right  int  `json:"right"`
	// Run is a right repeat if the case has passed, and otherwise one with the commonest wrong answer. Vars are its expected fields.
	Run  string `json:"run"`
	Vars Vars   `json:"vars"`
	// Unstable has the different answers, if the repeats disagree.
	Unstable []Vars `json:"unstable,omitempty"`
	// FailedRun is the first repeat that gave no answer, and Error says why.
	FailedRun string `json:"failed_run,omitempty"`
	Error     string `json:"error,omitempty"`
}

// BatchComparison lists the tickets on which two batches' own answers differ. Corrections do not count.
type BatchComparison struct {
	A BatchView `json:"a"`
	B BatchView `json:"b"`
	// Compared counts the tickets that both batches answered. Reworded counts those that differ only in free text.
	Compared int                `json:"compared"`
	Reworded int                `json:"reworded"`
	Differ   []TicketDifference `json:"differ"`
	// OnlyA and OnlyB have the keys of the tickets that one batch answered, and the other lacks, skipped or has yet to run.
	OnlyA []string `json:"only_a"`
	OnlyB []string `json:"only_b"`
}

// TicketDifference is a ticket whose results differ. If one run failed, the only field is "status".
type TicketDifference struct {
	Key   string `json:"key"`
	Title string `json:"title"`
	RunA  string `json:"run_a"`
	RunB  string `json:"run_b"`
	// Edited is set if the ticket itself differs between the batches.
	Edited bool              `json:"edited,omitempty"`
	Fields []FieldDifference `json:"fields"`
}

// FieldDifference is one var's value in each batch. A value is absent if that result lacks the var.
type FieldDifference struct {
	Field string          `json:"field"`
	A     json.RawMessage `json:"a,omitempty"`
	B     json.RawMessage `json:"b,omitempty"`
}

// NoSuchEvaluation is the refusal for an id that names no evaluation.
func NoSuchEvaluation(id string) error { return noSuch("evaluation", id, "batch list") }
