package config

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"agentfleet/config/yamltree"
	"agentfleet/protocol"
)

const (
	defaultToolTimeout = time.Minute
	longestToolTimeout = 24 * time.Hour
)

// Command is a command of tools.yaml. Params is the schema as written. The compiler checks it and fills in Parameters.
type Command struct {
	ToolEntry
	protocol.Command
	Params Schema
}

// MCPServer is a server of tools.yaml.
type MCPServer struct {
	ToolEntry
	protocol.MCPServer
}

const (
	argsAdvice   = "arguments follow the program in its list, such as [./bin/tool, --flag]"
	paramsAdvice = `did you mean "params"?`
	headerAdvice = `put the secret in a variable, and write it like headers: {Authorization: "Bearer ${WIKI_TOKEN}"}`
	kindAdvice   = "a server with command is spoken to over stdio, and one with url over streamable HTTP"
	dirAdvice    = "a program runs in the folder of tools.yaml"
)

var (
	commandShape = shape{
		keys: []string{"run", "description", "params", "effect", "approval", "timeout", "env"},
		misplaced: map[string]string{
			"command": `did you mean "run"?`, "args": argsAdvice, "cwd": dirAdvice,
			"parameters": paramsAdvice, "input_schema": paramsAdvice, "output_schema": "it goes on the step that runs the tool",
		},
	}
	serverShape = shape{
		keys: []string{"command", "url", "headers", "env", "effect", "approval", "timeout", "tools"},
		misplaced: map[string]string{
			"run": `did you mean "command"?`, "args": argsAdvice, "cwd": dirAdvice, "type": kindAdvice, "transport": kindAdvice,
		},
	}
	defaultPolicy = protocol.ToolPolicy{Effect: protocol.EffectWrite, Timeout: defaultToolTimeout}

	headerName     = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	headerVariable = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)
)

func readCommand(v value, dir string) Command {
	r := v.record(commandShape)
	command := protocol.Command{
		ToolPolicy: r.policy(defaultPolicy), Program: r.need("run").program(dir), Env: r.get("env").variables(),
		Description: r.get("description").word().Value,
	}
	params := r.get("params").schema()
	return Command{r.toolEntry(), command, params}
}

func readServer(v value, dir string) MCPServer {
	r := v.record(serverShape)
	server := protocol.MCPServer{ToolPolicy: r.policy(defaultPolicy), Tools: map[string]protocol.ToolPolicy{}}
	command, address, headers, env := r.get("command"), r.get("url"), r.get("headers"), r.get("env")
	switch {
	case command.given() && address.given():
		r.refuse("%s has both command and url; keep one", r.name)
	case r.lacks("command", "url", "run"):
		r.refuse("%s needs command or url", r.name)
	case command.given() && headers.given():
		headers.refuse("headers are for a server with a url; a command takes env")
	case address.given() && env.given():
		env.refuse("env is for a server with a command; %s", headerAdvice)
	case address.given():
		server.Endpoint.URL = address.serverURL()
		server.Endpoint.Headers, server.Endpoint.Env = headers.headers()
	default:
		server.Endpoint.Program, server.Endpoint.Env = command.program(dir), env.variables()
	}
	if tools := r.get("tools"); tools.is(yamltree.Mapping, "written like {search: {effect: read}}; an agent's own tools: chooses among them") {
		for _, tool := range tools.entries() {
			server.Tools[tool.name] = tool.record(shapeOf("effect", "approval", "timeout")).policy(server.ToolPolicy)
		}
	}
	return MCPServer{r.toolEntry(), server}
}

func (r record) policy(otherwise protocol.ToolPolicy) protocol.ToolPolicy {
	effect := r.get("effect").choice(string(protocol.EffectRead), string(protocol.EffectIdempotent), string(protocol.EffectWrite))
	return protocol.ToolPolicy{
		Effect:   cmp.Or(protocol.Effect(effect), otherwise.Effect),
		Approval: r.get("approval").approval(otherwise.Approval),
		Timeout:  cmp.Or(r.get("timeout").timeout(), otherwise.Timeout),
	}
}

func (v value) approval(otherwise bool) bool {
	if !v.given() {
		return otherwise
	}
	return v.choice("required", "none") != "none"
}

// timeout reads a bare number as seconds.
func (v value) timeout() time.Duration {
	if !v.given() {
		return 0
	}
	text := strings.ReplaceAll(strings.ToLower(v.node.Text), " ", "")
	if _, bare := v.node.Float(); bare {
		text += "s"
	}
	limit, err := time.ParseDuration(text)
	if err != nil || limit < time.Millisecond || limit > longestToolTimeout {
		v.refuse("timeout must be a time from 1ms to 24h, written like 30s or 5m")
	}
	return limit
}

func (v value) program(dir string) protocol.Program {
	if v.given() && v.node.Kind == yamltree.String && strings.ContainsAny(strings.TrimSpace(v.node.Text), " \t\n") {
		v.refuse("%s must be a list, since no shell splits it; %s", v.name, argsAdvice)
		return protocol.Program{}
	}
	items, program := v.oneOrMore("an argument"), protocol.Program{Dir: dir}
	for _, item := range items {
		if !item.given() {
			item.refuse("an argument is empty or reads as null; put it in quotes")
		}
		program.Args = append(program.Args, item.text().Value)
	}
	if items != nil && (len(items) == 0 || program.Args[0] == "") {
		v.refuse("%s must start with a program", v.name)
	}
	return program
}

func (v value) variables() []string {
	if v.given() && v.node.Kind == yamltree.Mapping {
		v.refuse("env lists the names of the worker's variables to pass on, such as [CHAT_TOKEN]; their values never go in a file")
		return nil
	}
	var names []string
	for _, item := range v.oneOrMore("env") {
		if name := item.variable(); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// serverURL never repeats the address in a problem, since the address may hold a secret.
func (v value) serverURL() string {
	address := v.word().Value
	parsed, err := webAddress(address)
	switch {
	case strings.Contains(address, "${"):
		v.refuse("url is read as it stands, with no variables filled in; %s", headerAdvice)
	case err != nil:
		v.refuse("url %v", err)
	case parsed.User != nil || holdsSecret(parsed.Query()):
		v.refuse("url cannot hold credentials, since it is stored with each run; %s", headerAdvice)
	}
	return address
}

func (v value) headers() (headers map[string]string, variables []string) {
	headers = map[string]string{}
	for _, header := range v.entries() {
		text := header.word().Value
		literal := headerVariable.ReplaceAllString(text, "")
		switch {
		case !headerName.MatchString(header.name):
			header.refuse("%s cannot be a header's name", quoted(header.name))
		case text == "" || strings.ContainsFunc(text, unicode.IsControl):
			header.refuse("the header %s needs a value of one line", header.name)
		case headers[http.CanonicalHeaderKey(header.name)] != "":
			header.refuse("the header %s is given twice, since letter case does not count; keep one", header.name)
		case strings.Contains(literal, "$"):
			header.refuse("in the header %s, write a variable as ${NAME}", header.name)
		case resemblesSecret(literal) || literal == text && namesASecret.MatchString(header.name):
			header.refuse("the header %s would be stored with each run; put its secret in a variable, and write that as ${NAME}", header.name)
		}
		headers[http.CanonicalHeaderKey(header.name)] = text
		for _, match := range headerVariable.FindAllStringSubmatch(text, -1) {
			variables = append(variables, match[1])
		}
	}
	slices.Sort(variables)
	return headers, slices.Compact(variables)
}
