package dispatcher_test

import (
	"testing"

	"agentfleet/e2e/fleettest"
)

func TestMain(m *testing.M) { fleettest.Main(m) }
