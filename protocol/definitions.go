package protocol

// Definitions describes a workspace by digests, so that a caller can tell whether its own files equal the server's.
type Definitions struct {
	Digests []DefinitionDigest `json:"digests"`
	// Needs lists the names that a run of the requested target would look up, whether or not they are defined.
	Needs []DefinitionName `json:"needs"`
	// Repository is the folder of the default resource.
	Repository Repository `json:"repository"`
}

// DefinitionName identifies a definition, whichever file has it. In Needs, an empty Name means every definition of the kind.
type DefinitionName struct {
	Kind DefinitionKind `json:"kind"`
	Name string         `json:"name"`
}

// DefinitionDigest is the hash of one definition.
type DefinitionDigest struct {
	DefinitionName
	// File is as in Listing. It is empty for a definition without a file, such as a default model chosen by which API key is set.
	File   string `json:"file,omitempty"`
	Digest string `json:"digest"`
}

// DefinitionKind says what a definition defines.
type DefinitionKind string

// The kinds of definition.
const (
	DefinesPipeline DefinitionKind = "pipeline"
	DefinesAgent    DefinitionKind = "agent"
	// DefinesPrompt and DefinesBinding have their agent's name. An agent without a binding counts as bound to the default model.
	DefinesPrompt       DefinitionKind = "prompt"
	DefinesBinding      DefinitionKind = "binding"
	DefinesDefaultModel DefinitionKind = "default_model"
	DefinesModel        DefinitionKind = "model"
	DefinesProvider     DefinitionKind = "provider"
	DefinesTool         DefinitionKind = "tool"
	DefinesResource     DefinitionKind = "resource"
	DefinesSkill        DefinitionKind = "skill"
	DefinesKnowledge    DefinitionKind = "knowledge"
	// DefinesBrokenFile is a models or tools file with a problem, which may hide any entry.
	DefinesBrokenFile DefinitionKind = "broken_file"
)

// Repository is a folder on one machine.
type Repository struct {
	Path string `json:"path"`
	// Machine is a digest of the host's name, since two machines may have the same path.
	Machine string `json:"machine"`
	// Fingerprint is equal for git clones with the same commit, branches and uncommitted changes. It is set only on request.
	Fingerprint string `json:"fingerprint,omitempty"`
}
