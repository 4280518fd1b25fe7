package protocol

// SpendQuery selects spend by UTC day.
type SpendQuery struct {
	// From and To are days such as 2026-12-01, both included. Empty leaves that end open.
	From, To string
	// By is what rows are keyed on; empty means ByModel.
	By Dimension
}

// Dimension is something that spend can be totalled by.
type Dimension string

// The dimensions of spend.
const (
	ByBatch    Dimension = "batch"
	ByProject  Dimension = "project"
	ByAgent    Dimension = "agent"
	ByModel    Dimension = "model"
	ByDay      Dimension = "day"
	ByPipeline Dimension = "pipeline"
	ByTeam     Dimension = "team"
	ByUser     Dimension = "user"
)

// Dimensions lists the valid values of SpendQuery.By.
func Dimensions() []Dimension {
	return []Dimension{ByPipeline, ByBatch, ByProject, ByAgent, ByModel, ByDay, ByTeam, ByUser}
}

// SpendReport totals the ledger. Rows are in order of day for ByDay, and otherwise most expensive first.
type SpendReport struct {
	From  string     `json:"from,omitempty"`
	To    string     `json:"to,omitempty"`
	By    Dimension  `json:"by"`
	Rows  []SpendRow `json:"rows"`
	Total Spend      `json:"total"`
	// Budgets and TeamBudgets are for the current day and month, whatever the range. Budgets are the fleet's, and are left
	// empty for a caller who sees one team, since their spend is that of all teams.
	Budgets     PeriodBudgets            `json:"budgets"`
	TeamBudgets map[string]PeriodBudgets `json:"team_budgets,omitempty"`
	// HasTeams is set if any of the spend is that of a team, or of a person's token.
	HasTeams bool `json:"-"`
}

// SpendRow is the spend under one value of a Dimension. Name is empty for the calls that have none, such as those
// outside any batch.
type SpendRow struct {
	Name string `json:"name"`
	Spend
}

// Spend is a sum of calls.
type Spend struct {
	Calls int64 `json:"calls"`
	Usage
	Cost Money `json:"cost_usd"`
	// EstimatedCost is the part of Cost charged for calls whose usage never arrived.
	EstimatedCost Money `json:"estimated_cost_usd"`
}

// Add adds other to s.
func (s *Spend) Add(other Spend) {
	s.Calls += other.Calls
	s.Input += other.Input
	s.CacheRead += other.CacheRead
	s.CacheWrite += other.CacheWrite
	s.Output += other.Output
	s.Cost += other.Cost
	s.EstimatedCost += other.EstimatedCost
}
