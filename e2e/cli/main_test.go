// Package cli_test runs the agentfleet binary as its users do.
package cli_test

import (
	"testing"

	"agentfleet/e2e/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }
