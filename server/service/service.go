// Package service holds everything that a user can ask of a fleet: to submit, watch and steer work, to chat,
// and to decide on writes. The API, the pages and the triggers all call it. Every call takes the Principal
// that makes it, and checks the principal's role and team before it does anything else.
package service

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"agentfleet/config"
	"agentfleet/dispatcher"
	"agentfleet/internal/repository"
	"agentfleet/internal/store"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
	"agentfleet/server/service/writeback"
)

// Config is what a Service needs.
type Config struct {
	Store      *store.Store
	Dispatcher *dispatcher.Dispatcher
	// Workspace is called for each request, so that edits apply without a restart.
	Workspace func() *config.Workspace
	// Triggers is needed only by the doctor, which also tries the triggers' models.
	Triggers func() []config.Trigger
	// EditableDir is the workspace's folder if the editor may save there. It is empty for a dispatcher on its
	// own, since each dispatcher has its own copy of the workspace and the copies would come to differ.
	EditableDir string
	Getenv      func(string) string
	// Repositories is needed only to apply a change.
	Repositories *repository.Cache
	// KeysElsewhere says that the workers have the providers' keys, so a key that is missing here is no error.
	KeysElsewhere bool
	// Shared says that the store is Redis, so that other processes may be the workers.
	Shared bool
	// StoreFile is nil unless the store is the embedded one.
	StoreFile StoreFile
	// TryParts makes the doctor's checks of Redis, NATS and the triggers. It may be nil.
	TryParts func(ctx context.Context, where string, limit time.Duration) []protocol.DoctorCheck
	// Version is the binary's version. Results from another version are not reused.
	Version string
	// BatchConcurrency is the concurrency limit of a batch that sets none, and EconomyConcurrency that of one whose calls go in provider batches.
	BatchConcurrency, EconomyConcurrency int
	// Redact adds to what is always taken out of tickets.
	Redact config.Redaction
	Log    *slog.Logger
	// Tracer may be nil.
	Tracer telemetry.Tracer
}

// Service is safe for concurrent use. Errors meant for users are *protocol.Refusal.
type Service struct {
	config     Config
	store      *store.Store
	dispatcher *dispatcher.Dispatcher
	writer     *writeback.Writer
	outlines   outlines
	// saving makes checking a pipeline's version and replacing its file one step.
	saving sync.Mutex
}

// New returns a Service. Work that it accepts makes progress only while a dispatcher runs.
func New(config Config) *Service {
	config.Tracer = cmp.Or[telemetry.Tracer](config.Tracer, telemetry.NoTracer{})
	return &Service{
		config: config, store: config.Store, dispatcher: config.Dispatcher,
		writer: writeback.New(config.Store, config.Repositories, config.Getenv, writeback.DefaultTiming),
	}
}

var httpStatus = map[protocol.RefusalKind]int{
	protocol.Invalid: http.StatusBadRequest, protocol.Unauthorized: http.StatusUnauthorized, protocol.Forbidden: http.StatusForbidden,
	protocol.NotFound: http.StatusNotFound, protocol.Conflict: http.StatusConflict, protocol.TooLarge: http.StatusRequestEntityTooLarge,
	protocol.Unavailable: http.StatusServiceUnavailable, protocol.Internal: http.StatusInternalServerError,
}

// Refusal converts a method's error to the form in which callers get it, with its HTTP status.
func Refusal(err error) (refusal *protocol.Refusal, status int) {
	refusal, isRefusal := errors.AsType[*protocol.Refusal](err)
	if problems, located := errors.AsType[config.Problems](err); located && !isRefusal {
		refusal = &protocol.Refusal{Kind: protocol.Invalid, Message: problems.Error()}
	} else if !isRefusal {
		refusal = &protocol.Refusal{Kind: protocol.Internal, Message: err.Error()}
	}
	return refusal, httpStatus[refusal.Kind]
}
