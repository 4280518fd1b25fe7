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
	ByBatch   Dimension = "batch"
	ByProject Dimension = "project"
	ByAgent   Dimension = "agent"
	ByModel   Dimension = "model"
	ByDay     Dimension = "day"
)

// Dimensions lists the valid values of SpendQuery.By.
func Dimensions() []Dimension { return []Dimension{ByBatch, ByProject, ByAgent, ByModel, ByDay} }

// SpendReport totals the ledger. Rows are in order of day for ByDay, and otherwise most expensive first.
type SpendReport struct {
	From  string     `json:"from,omitempty"`
	To    string     `json:"to,omitempty"`
	By    Dimension  `json:"by"`
	Rows  []SpendRow `json:"rows"`
	Total Spend      `json:"total"`
	// Budgets are for the current day and month, whatever the range.
	Budgets FleetBudgets `json:"budgets"`
}

// SpendRow is the spend of one batch, project, agent, model or day. Name is empty for calls outside
// any batch or project.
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
