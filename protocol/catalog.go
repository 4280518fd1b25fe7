package protocol

// Layer says where a definition was found.
type Layer string

// The layers, in the order in which a bare name is looked up.
const (
	LayerLocal    Layer = "local"
	LayerPersonal Layer = "personal"
	LayerPlugin   Layer = "plugin"
	LayerBuiltin  Layer = "builtin"
)

// Listing is what the lists of pipelines and of agents have in common.
type Listing struct {
	// Name is the shortest name that resolves to the definition: bare, or else @PLUGIN/NAME.
	Name        string `json:"name"`
	Description string `json:"description"`
	Source      Layer  `json:"source"`
	// File is relative to the workspace, or starts with @personal/ or @builtin/.
	File string `json:"file"`
	// Error lists what is wrong with a broken definition, one problem to a line.
	Error string `json:"error,omitempty"`
}

// PipelineInfo is a pipeline in a list.
type PipelineInfo struct {
	Listing
	// NeedsTicket is set when the pipeline cannot run on plain input.
	NeedsTicket bool `json:"needs_ticket"`
}

// AgentInfo is an agent in a list.
type AgentInfo struct {
	Listing
	// Entrypoint is false for an agent meant as a step only.
	Entrypoint bool `json:"entrypoint"`
	// Model is PROVIDER/ID; it is empty when the agent has no binding and there is no default.
	Model string `json:"model"`
}

// PipelineDetail is a pipeline laid out for reading.
type PipelineDetail struct {
	PipelineInfo
	Budget     BudgetDetail `json:"budget,omitzero"`
	Skip       string       `json:"skip,omitempty"`
	Steps      []StepDetail `json:"steps"`
	AfterBatch []StepDetail `json:"after_batch,omitempty"`
	Notices    []string     `json:"notices,omitempty"`
}

// StepDetail is a step with its defaults filled in. It has one of Agent, Tool and Members.
type StepDetail struct {
	Name    string       `json:"name"`
	Agent   string       `json:"agent,omitempty"`
	Model   string       `json:"model,omitempty"`
	Tool    string       `json:"tool,omitempty"`
	Members []StepDetail `json:"parallel,omitempty"`
	Input   string       `json:"input,omitempty"`
	// Tools are the agent's tools. Approval is set if the step needs approval; Guarded names the tools that need it.
	Tools    []string   `json:"tools,omitempty"`
	Approval bool       `json:"approval,omitempty"`
	Guarded  []string   `json:"tools_needing_approval,omitempty"`
	Attached Attachment `json:"attached,omitzero"`
	// When reads like: ${steps.sort.kind} equals "defect".
	When string `json:"when,omitempty"`
	// Fields names the fields of a structured output.
	Fields  []string    `json:"fields,omitempty"`
	Retry   RetryDetail `json:"retry,omitzero"`
	OnError OnError     `json:"on_error"`
	// Fallback has only Agent, Model and Input, and the Name of the step that it replaces.
	Fallback *StepDetail  `json:"fallback,omitempty"`
	Budget   BudgetDetail `json:"budget,omitzero"`
}

// RetryDetail is a Retry in the units of a pipeline file.
type RetryDetail struct {
	Max         int     `json:"max"`
	BackoffSecs float64 `json:"backoff_secs"`
}

// BudgetDetail is a Budget in the units of a pipeline file.
type BudgetDetail struct {
	MaxCost    Money   `json:"max_cost_usd,omitempty"`
	MaxTokens  int64   `json:"max_tokens,omitempty"`
	MaxSeconds float64 `json:"max_seconds,omitempty"`
}
