package api

import "testing"

func TestPathAndQueryValuesAreEscaped(t *testing.T) {
	for got, want := range map[string]string{
		getArtifact.at("{id}", "a/b?c").path:                      "/v1/runs/%7Bid%7D/artifacts/a%2Fb%3Fc",
		getPipeline.at("@builtin/code-review").path:               "/v1/pipelines/@builtin%2Fcode-review",
		listTurns.at("c?").page(5, 10).path:                       "/v1/chats/c%3F/turns?limit=10&offset=5",
		listCalls.with(fromParameter, "a&to={b}").page(0, 1).path: "/v1/calls?from=a%26to%3D%7Bb%7D&limit=1&offset=0",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
