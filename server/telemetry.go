package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"

	"agentfleet/internal/telemetry"
	"agentfleet/internal/telemetry/monitor"
	"agentfleet/internal/telemetry/tracing"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// startTelemetry runs first and is closed last, so that health probes are answered throughout a
// drain and the last spans are sent.
func (p *Process) startTelemetry(ctx context.Context) error {
	if p.Role == Reader || p.Role == Blank {
		return nil
	}
	tracer, stop, err := tracing.Start(ctx, tracing.Config{Getenv: os.Getenv, Role: string(p.Role), Version: p.Version, Log: p.Log})
	if err != nil {
		return err
	}
	p.tracer = tracer
	p.onStop(stop)
	if !p.Role.StaysUp() || p.Settings.MetricsListen == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.Settings.MetricsListen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --metrics-listen", err)
	}
	p.monitor = monitor.New(string(p.Role), p.Version, p.Log)
	server := &http.Server{Handler: p.monitor, ReadHeaderTimeout: headerTimeout, ReadTimeout: headerTimeout, WriteTimeout: idleTimeout}
	p.serveHTTP(ctx, server, listener, 0)
	return nil
}

// reportReady runs last and is closed first, so the process reports ready only while all its parts run.
func (p *Process) reportReady(context.Context) error {
	if p.monitor == nil {
		return nil
	}
	process := monitor.Process{Store: p.store.Ping, Queue: p.queue.Ping}
	if p.service != nil {
		process.Fleet = func(ctx context.Context) (telemetry.Scrape, error) { return p.service.Metrics(ctx, service.Process) }
	}
	if p.worker != nil {
		process.Slots = p.worker.Slots
	}
	p.monitor.Ready(process)
	p.onStop(p.monitor.Drain)
	return nil
}

// announce keeps the worker in the list of workers until it has drained. A one-shot command's worker is not listed.
func (p *Process) announce(ctx context.Context) {
	if !p.Role.StaysUp() {
		return
	}
	p.launch(ctx, func(ctx context.Context) error {
		p.worker.Announce(ctx, protocol.ProcessName(), p.Version)
		return nil
	})
}
