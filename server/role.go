package server

// Role says which parts a process runs.
type Role string

// The roles of a process that stays up.
const (
	// Serve is a dispatcher and a worker in one.
	Serve      Role = "serve"
	Dispatcher Role = "dispatcher"
	Worker     Role = "worker"
)

// The roles of a one-shot command that runs a fleet of its own.
const (
	// Command runs the work that it was asked for, and lets other commands watch.
	Command Role = "command"
	// Reader has no worker, so it cannot spend. A reader exits soon, so other commands wait for it.
	Reader Role = "reader"
	// Poster is a reader that stays while it applies writes or copies the store, so it lets other commands connect.
	Poster Role = "poster"
	// Blank has an empty store in memory, and no queue.
	Blank Role = "blank"
)

// StaysUp reports whether the process runs until it is told to stop.
func (r Role) StaysUp() bool { return r == Serve || r == Dispatcher || r == Worker }

func (r Role) hasWorker() bool { return r == Serve || r == Worker || r == Command }
