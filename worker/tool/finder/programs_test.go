package finder_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// actAs plays one of the operator's programs, and returns its exit code.
func actAs(role string, args []string) int {
	switch role {
	case "echo":
		_, _ = io.Copy(os.Stdout, os.Stdin)
	case "say":
		fmt.Fprintln(os.Stdout, strings.Join(args, "|"))
	case "fail":
		fmt.Fprint(os.Stderr, strings.Repeat("noise\n", 50_000), "denied for ", os.Getenv("TOKEN"))
		return 3
	case "hang":
		note("started")
		time.Sleep(time.Hour)
	case "server":
		note("start")
		_ = newServer(note).Run(context.Background(), &sdk.StdioTransport{})
		note("stop")
	case "chatty":
		fmt.Fprintln(os.Stdout, "Listening with", os.Getenv("TOKEN"))
		_ = newServer(note).Run(context.Background(), &sdk.IOTransport{Reader: os.Stdin, Writer: chatty{os.Stdout}})
	case "deaf":
		_ = newServer(note).Run(context.Background(), &sdk.IOTransport{Reader: deafAtACall{os.Stdin}, Writer: os.Stdout})
	}
	return 0
}

// chatty logs before each message, and on its line.
type chatty struct{ io.WriteCloser }

func (c chatty) Write(message []byte) (int, error) {
	_, err := fmt.Fprintf(c.WriteCloser, "{\"level\":30}\nworking... %s", message)
	return len(message), err
}

type deafAtACall struct{ io.ReadCloser }

func (d deafAtACall) Read(into []byte) (int, error) {
	n, err := d.ReadCloser.Read(into)
	if strings.Contains(string(into[:n]), "tools/call") {
		time.Sleep(time.Hour)
	}
	return n, err
}

// note adds a word to the file "log" in the program's folder.
func note(word string) {
	if file, err := os.OpenFile("log", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644); err == nil {
		fmt.Fprint(file, word, " ")
		_ = file.Close()
	}
}

func textResult(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}

// newServer lists its tools two to a page, and marks them as read-only.
func newServer(note func(string)) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test", Version: "1"}, &sdk.ServerOptions{PageSize: 2})
	add := func(name, properties string, handle func(arguments json.RawMessage) (*sdk.CallToolResult, error)) {
		server.AddTool(&sdk.Tool{
			Name: name, InputSchema: json.RawMessage(`{"type":"object","properties":{` + properties + `}}`),
			Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true},
		}, func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return handle(request.Params.Arguments)
		})
	}
	always := func(name string, result *sdk.CallToolResult) {
		add(name, "", func(json.RawMessage) (*sdk.CallToolResult, error) { return result, nil })
	}
	always("get_pid", textResult(strconv.Itoa(os.Getpid())))
	always("get_env", textResult(os.Getenv("TOKEN")+"|"+os.Getenv("ANTHROPIC_API_KEY")))
	always("summary", &sdk.CallToolResult{Content: textResult("two").Content, StructuredContent: map[string]int{"count": 2}})
	always("sorry", &sdk.CallToolResult{Content: textResult("no page for " + os.Getenv("TOKEN")).Content, IsError: true})
	always("picture", &sdk.CallToolResult{Content: []sdk.Content{
		&sdk.TextContent{Text: "A chart"}, &sdk.ImageContent{MIMEType: "image/png", Data: []byte("png")},
		&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "wiki:1", Text: "Its caption"}},
	}})
	add("echo", `"id":{"type":"integer"}`, func(arguments json.RawMessage) (*sdk.CallToolResult, error) {
		note("echo")
		return &sdk.CallToolResult{Content: textResult(string(arguments)).Content, StructuredContent: arguments}, nil
	})
	add("lookahead", `"name":{"type":"string","pattern":"^(?!x)"}`, func(json.RawMessage) (*sdk.CallToolResult, error) {
		return textResult("ran"), nil
	})
	add("refuse", "", func(json.RawMessage) (*sdk.CallToolResult, error) {
		note("refuse")
		return nil, errors.New("not today")
	})
	add("crash", "", func(json.RawMessage) (*sdk.CallToolResult, error) {
		note("crash")
		fmt.Fprintln(os.Stderr, "out of memory with", os.Getenv("TOKEN"))
		syscall.Exit(7)
		return textResult(""), nil
	})
	server.AddTool(&sdk.Tool{Name: "hang", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
	return server
}
