package mcp

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentfleet/internal/tool/process"
	"agentfleet/internal/tool/program"
	"agentfleet/protocol"
)

// stopGrace is how long a server has to exit once its input is closed.
const stopGrace = 2 * time.Second

// stdioLink replaces the SDK's own transport for commands, which would leave a server's children running.
type stdioLink struct {
	child  *process.Child
	stdout *io.PipeReader
	// log holds standard error, and what is not a message on standard output.
	log process.Output
}

func startStdioLink(subject string, server protocol.Program, variables program.Variables) (*stdioLink, error) {
	reader, writer := io.Pipe()
	l := &stdioLink{stdout: reader}
	stdout := &splitter{messages: writer, log: &l.log}
	var err error
	if l.child, err = program.Start(subject, server, variables, stdout, &l.log); err != nil {
		return nil, err
	}
	go func() {
		status := l.child.Wait()
		stdout.endLine()
		writer.CloseWithError(fmt.Errorf("its program ended (%s)", status))
	}()
	return l, nil
}

func (l *stdioLink) Connect(ctx context.Context) (sdk.Connection, error) {
	pipes, err := (&sdk.IOTransport{Reader: l.stdout, Writer: l.child.Stdin, MaxLineLength: mostMessageBytes}).Connect(ctx)
	return trackedPipes{pipes}, err
}

// trackedPipes notes which calls were written whole.
type trackedPipes struct{ sdk.Connection }

func (t trackedPipes) Write(ctx context.Context, message jsonrpc.Message) error {
	err := t.Connection.Write(ctx, message)
	if err == nil {
		deliveryOf(ctx).sent.Store(true)
	}
	return err
}

// disconnect stops the program first, since a session waits for its calls before it closes.
func (l *stdioLink) disconnect(session *sdk.ClientSession) {
	_ = l.stdout.Close()
	l.child.Stop(stopGrace)
	if session != nil {
		_ = session.Close() // Its pipes are closed already.
	}
}

func (l *stdioLink) logTail() string { return l.log.End() }
