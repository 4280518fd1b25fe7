package protocol

import (
	"slices"
	"time"
)

// Tier is a way of buying a model's calls.
type Tier string

// The tiers. Work that does not ask for economy, and a call that was billed at the usual price, have the empty Tier.
const (
	// TierFlex is the usual request with a longer wait, at half price.
	TierFlex Tier = "flex"
	// TierBatch is a request in a provider batch, at half price.
	TierBatch Tier = "batch"
	// TierStandard is given in models.yaml, to accept the usual price for a model that has no discounted tier.
	TierStandard Tier = "standard"
)

// Discounted reports whether the tier costs half the usual price.
func (t Tier) Discounted() bool { return t == TierFlex || t == TierBatch }

// UsesProviderBatches reports whether the tickets of work with these definitions send calls in provider batches.
func (o Origin) UsesProviderBatches(snapshot *Snapshot) bool {
	return o.Economy && !o.DryRun && slices.ContainsFunc(snapshot.Plan.AgentNames(), func(name string) bool {
		return snapshot.Agents[name].Model.Economy == TierBatch
	})
}

// ProviderBatch is calls that a provider has taken together, and has yet to answer.
type ProviderBatch struct {
	// ID is the provider's. It is empty until the provider has confirmed that it has the batch.
	ID     string    `json:"id,omitempty"`
	Model  string    `json:"model"`
	Calls  int       `json:"calls"`
	SentAt time.Time `json:"sent_at"`
	// Cancelling is set once the provider has been asked to cancel the batch.
	Cancelling bool `json:"cancelling,omitempty"`
}

// Awaited is the calls of economy work that have a hold, and wait for a provider batch.
type Awaited struct {
	// Of is the id of the batch or the single run that the calls belong to. It is empty for the calls of two variants.
	Of string `json:"of,omitempty"`
	// Calls also counts those that are not sent yet.
	Calls int   `json:"calls"`
	Held  Money `json:"held_usd"`
	// ProviderBatches are the batches that are out, oldest first.
	ProviderBatches []ProviderBatch `json:"provider_batches,omitempty"`
	// CapForAll is set if the cap splits a batch's tickets into several rounds. It is about the cap that would take them in one.
	CapForAll Money `json:"cap_for_all_usd,omitempty"`
	// Trouble is why the latest request about a provider batch failed.
	Trouble string `json:"trouble,omitempty"`
}

// Savings is how much more work would have cost without each means of saving.
type Savings struct {
	// Cache is what reading the prompt cache saved, less what writing it cost, at the usual price. If the writes cost
	// more, Cache is zero and CacheLoss has the difference.
	Cache     Money `json:"cache_usd"`
	CacheLoss Money `json:"cache_loss_usd,omitempty"`
	// Changed is what the reused results cost when they were bought.
	Changed Money `json:"changed_usd"`
	Economy Money `json:"economy_usd"`
}
