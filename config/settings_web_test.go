package config_test

import (
	"strings"
	"testing"
)

func TestSettingsOfThePages(t *testing.T) {
	got, err := settingsFrom(t, "public_url: https://fleet.example.com/\nread_token: viewers", "")
	if err != nil || got.PublicURL != "https://fleet.example.com" || got.ReadToken != "viewers" {
		t.Errorf("got %q and %q, %v", got.PublicURL, got.ReadToken, err)
	}
	for text, want := range map[string]string{
		"public_url: fleet.example.com":             "must be a URL",
		"public_url: https://example.com/fleet":     "no path",
		"token: the-secret\nread_token: the-secret": "is the same as token",
	} {
		if _, err := settingsFrom(t, text, ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "the-secret") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
