package server

import (
	"context"
	"fmt"
	"net"
	"os"

	"agentfleet/internal/telemetry"
	"agentfleet/internal/telemetry/monitor"
	"agentfleet/internal/telemetry/tracing"
	"agentfleet/server/service"
)

// startTelemetry comes before all else, so that probes are answered from the start to the end of a
// drain, and the last spans are sent.
func (f *fleet) startTelemetry(ctx context.Context) error {
	if f.role == reader || f.role == blank {
		return nil
	}
	tracer, stop, err := tracing.Start(ctx, tracing.Config{Getenv: os.Getenv, Role: string(f.role), Version: f.Version, Log: f.Log})
	if err != nil {
		return err
	}
	f.tracer = tracer
	f.onClose(func() error {
		stop()
		return nil
	})
	if !f.role.staysUp() || f.Settings.MetricsListen == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", f.Settings.MetricsListen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --metrics-listen", err)
	}
	f.monitor = monitor.New(string(f.role), f.Version, f.Log)
	server := f.httpServer(f.monitor)
	server.ReadTimeout, server.WriteTimeout = headerTimeout, idleTimeout
	f.launch(ctx, func(ctx context.Context) error {
		defer context.AfterFunc(ctx, func() { server.Close() })()
		if err := server.Serve(listener); ctx.Err() == nil {
			return err
		}
		return nil
	})
	return nil
}

// reportReady comes after all else, so the process is the last to be ready and the first to say that it drains.
func (f *fleet) reportReady(context.Context) error {
	if f.monitor == nil {
		return nil
	}
	process := monitor.Process{Store: f.store.Ping, Queue: f.queue.Ping}
	if f.service != nil {
		process.Fleet = func(ctx context.Context) (telemetry.Scrape, error) { return f.service.Metrics(ctx, service.Process) }
	}
	if f.worker != nil {
		process.Slots = f.worker.Slots
	}
	f.monitor.Ready(process)
	f.onClose(func() error {
		f.monitor.Drain()
		return nil
	})
	return nil
}

// announce lists the worker until it has drained. A one-shot command's is nobody's to list.
func (f *fleet) announce(ctx context.Context) {
	if !f.role.staysUp() {
		return
	}
	host, _ := os.Hostname() // The process id alone is name enough.
	f.launch(ctx, func(ctx context.Context) error {
		f.worker.Announce(ctx, fmt.Sprintf("%s/%d", host, os.Getpid()), f.Version)
		return nil
	})
}
