package config_test

import (
	"log/slog"
	"strings"
	"testing"
)

func TestMonitoringSettings(t *testing.T) {
	got, err := settingsFrom(t, "log: {level: WARN, format: JSON}\n", "", "AGENTFLEET_METRICS_LISTEN=:9464")
	if err != nil || got.MetricsListen != ":9464" || *got.LogLevel != slog.LevelWarn || !got.LogJSON {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err = settingsFrom(t, "log: {level: loud, format: xml}\nmetrics: {listen: 9464}\n", "")
	for _, want := range []string{"log.level must be debug, info", "log.format must be text or json", "metrics.listen must be HOST:PORT"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
