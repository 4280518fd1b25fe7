package config

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// framingHeaders decide how a request travels and how its reply is decoded, so the HTTP client sets them.
var framingHeaders = []string{"Host", "Connection", "Content-Length", "Content-Type", "Transfer-Encoding", "Accept-Encoding"}

// access gives a provider that has only the fields by which a worker identifies itself. dir is the folder of models.yaml.
func (r record) access(dir string) protocol.Provider {
	command, keyHeader, headers := r.get("api_key_command"), r.get("api_key_header"), r.get("headers")
	p := protocol.Provider{KeyEnv: r.get("api_key_env").variable(), KeyHeader: http.CanonicalHeaderKey(keyHeader.filled().Value)}
	if program := command.program(dir); len(program.Args) > 0 {
		p.KeyCommand = &program
		if slices.ContainsFunc(program.Args, func(argument string) bool { return strings.HasPrefix(argument, "sk-") }) {
			command.refuse("api_key_command is stored with each run, and one of its arguments looks like a key; %s", keyAdvice)
		}
	}
	if p.KeyEnv != "" && p.KeyCommand != nil {
		command.refuse("%s has both api_key_env and api_key_command; keep one", r.name)
	}
	if name := p.KeyHeader; name != "" && (!headerName.MatchString(name) || resemblesSecret(name) || slices.Contains(framingHeaders, name)) {
		keyHeader.refuse("api_key_header takes only the name of the header that carries the key, such as x-api-key")
	}
	if headers.given() {
		p.Headers, p.HeaderEnv = headers.headers()
	}
	for _, name := range framingHeaders {
		if _, given := p.Headers[name]; given {
			headers.refuse("the header %s is set by agentfleet itself; remove it", name)
		}
	}
	if p.HasKey() && setsKeyHeader(p) {
		headers.refuse("the header %s already carries the key of %s; remove it here, or name another as api_key_header", keyHeaderOf(p), r.name)
	}
	return p
}

func keyHeaderOf(p protocol.Provider) string { return cmp.Or(p.KeyHeader, "Authorization") }

// setsKeyHeader reports whether headers has the header that a key would go in.
func setsKeyHeader(p protocol.Provider) bool { return p.Headers[keyHeaderOf(p)] != "" }
