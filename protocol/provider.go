package protocol

// Provider is an endpoint that serves models.
type Provider struct {
	Name string       `json:"name"`
	Kind ProviderKind `json:"kind"`
	// BaseURL is always set, in the form that the kind's official SDK takes.
	BaseURL string `json:"base_url"`
	// KeyEnv names the variable that holds the key, and KeyCommand is a program that prints it. At most one is set.
	KeyEnv     string   `json:"api_key_env,omitempty"`
	KeyCommand *Program `json:"api_key_command,omitempty"`
	// KeyHeader carries the bare key. If it is empty, the key is sent as a bearer token.
	KeyHeader string `json:"api_key_header,omitempty"`
	// Headers may hold ${NAME} for each variable of HeaderEnv.
	Headers   map[string]string `json:"headers,omitempty"`
	HeaderEnv []string          `json:"header_env,omitempty"`
	// UseMaxCompletionTokens makes an OpenAI-compatible call name its output limit
	// max_completion_tokens. Most such servers read only max_tokens.
	UseMaxCompletionTokens bool `json:"use_max_completion_tokens,omitempty"`
}

// HasKey reports whether calls carry a key.
func (p Provider) HasKey() bool { return p.KeyEnv != "" || p.KeyCommand != nil }

// ProviderKind is the wire protocol that a provider speaks.
type ProviderKind string

// The kinds of provider.
const (
	KindAnthropic  ProviderKind = "anthropic"
	KindOpenAI     ProviderKind = "openai"
	KindCompatible ProviderKind = "openai-compatible"
)

// ProviderKinds says what each kind is and can do. A new kind needs a row here and an adapter in
// worker/model/provider. All other code reads a row's fields, and never compares kinds.
var ProviderKinds = []*KindSpec{
	{
		Kind: KindAnthropic,
		Vendor: Vendor{
			Name: "Anthropic", BaseURL: "https://api.anthropic.com",
			BaseURLEnv: "ANTHROPIC_BASE_URL", KeyEnv: "ANTHROPIC_API_KEY", WorkspaceEnv: "ANTHROPIC_WORKSPACE_ID",
		},
		AddedPaths:      []string{"/messages", "/v1"},
		VertexPublisher: "anthropic",
		LowestEffort:    "low",
		MayBeRegional:   true,
		BindsReasoning:  true,
		Economy:         TierBatch,
		EconomyAt:       []Cloud{NoCloud},
		Dialect:         SchemaDialect{MaxOptional: 24, MaxUnions: 16, Patterns: true, PlainParameterNames: true},
	},
	{
		Kind:       KindOpenAI,
		Vendor:     Vendor{Name: "OpenAI", BaseURL: "https://api.openai.com/v1", BaseURLEnv: "OPENAI_BASE_URL", KeyEnv: "OPENAI_API_KEY"},
		AddedPaths: []string{"/chat/completions", "/responses"},
		Economy:    TierFlex,
		EconomyAt:  []Cloud{NoCloud, CloudAzure},
		Dialect:    SchemaDialect{Patterns: true, NumberRanges: true, ItemCounts: true},
	},
	{
		Kind:              KindCompatible,
		AddedPaths:        []string{"/chat/completions", "/responses"},
		HidesSchema:       true,
		SchemaBlocksTools: true,
		Economy:           TierFlex,
		EconomyAt:         []Cloud{CloudGemini},
		// These servers compile a schema to a grammar, and each compiler takes a different part of the syntax of patterns.
		Dialect: SchemaDialect{StringLengths: true, NumberRanges: true, ItemCounts: true},
	},
}

// Spec gives the kind's row of ProviderKinds. The row is empty for a kind that only a newer release knows.
func (k ProviderKind) Spec() *KindSpec {
	for _, spec := range ProviderKinds {
		if spec.Kind == k {
			return spec
		}
	}
	return &KindSpec{}
}

// KindSpec is a row of ProviderKinds. Rows are never stored.
type KindSpec struct {
	Kind ProviderKind
	// Vendor is empty for a kind that many servers speak. A kind with a vendor is also a predefined provider of the same name.
	Vendor Vendor
	// AddedPaths are removed, in this order, from the end of a base_url, since the SDK adds the endpoint's path itself.
	AddedPaths []string
	// VertexPublisher is the name under which Vertex serves the kind's protocol at a path for each model, or empty.
	VertexPublisher string
	// LowestEffort is the lowest reasoning effort that the kind accepts. Empty means that it accepts every effort.
	LowestEffort string
	// MayBeRegional says that an account can have a default region, which raises the price of calls that ask for no region.
	MayBeRegional bool
	// BindsReasoning says that a turn's reasoning can be sent back only with the same system prompt.
	BindsReasoning bool
	// HidesSchema says that the model may never see an enforced schema: the server ignores it, or applies it as a grammar.
	HidesSchema bool
	// SchemaBlocksTools says that the server applies a schema to the whole reply, so that the model cannot call a tool.
	SchemaBlocksTools bool
	// Economy is the discounted tier that the kind's protocol can ask for, and EconomyAt is where that tier is known to be sold.
	Economy   Tier
	EconomyAt []Cloud
	Dialect   SchemaDialect
}

// Vendor is the company whose own API defines a kind. The fields that end in Env name environment variables.
type Vendor struct {
	// Name appears in messages, and selects the built-in prices.
	Name                        string
	BaseURL, BaseURLEnv, KeyEnv string
	// WorkspaceEnv holds the workspace id that calls must send if their key is not scoped to one workspace.
	WorkspaceEnv string
}

// SchemaDialect is the part of JSON Schema that a kind accepts. A rule outside it is sent as a description.
type SchemaDialect struct {
	// MaxOptional limits an output schema's optional properties. Zero means that every property must be required.
	MaxOptional int
	// MaxUnions limits an output schema's uses of anyOf. Zero sets no limit.
	MaxUnions int
	// These say which keywords are enforced: pattern; minLength and maxLength; minimum and maximum; minItems and
	// maxItems. Every kind enforces a minItems of 0 or 1.
	Patterns, StringLengths, NumberRanges, ItemCounts bool
	// PlainParameterNames limits the name of a tool's parameter to 64 letters, digits, dots, hyphens and underscores.
	PlainParameterNames bool
}
