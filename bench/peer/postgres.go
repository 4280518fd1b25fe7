package peer

import (
	"os"
	"os/exec"
	"syscall"

	"agentfleet/e2e/rig"
)

// startPostgres returns the URL of an empty server that syncs every commit, as it does by default.
func startPostgres(tb rig.TB) string {
	dir, address := rig.Dir(tb), rig.Address(tb)
	var account *syscall.Credential
	if os.Geteuid() == 0 {
		// PostgreSQL does not run as root.
		const nobody = 65534
		account = &syscall.Credential{Uid: nobody, Gid: nobody}
		rig.Must(tb, os.Chown(dir, nobody, nobody))
	}
	start := func(program string, args ...string) *rig.Process {
		cmd := exec.Command(rig.Program(tb, program, "make bench installs it"), append(args, "-D", dir)...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: account}
		return rig.Start(tb, cmd)
	}
	if start("initdb", "--username=bench", "--auth=trust", "--encoding=UTF8").Wait() != 0 {
		tb.Fatal("initdb failed")
	}
	server := start("postgres", "-h", rig.Loopback, "-p", rig.Port(address), "--unix_socket_directories=",
		// All the data stays in memory, and no checkpoint falls within a batch.
		"--shared_buffers=1GB", "--max_wal_size=4GB", "--jit=off")
	tb.Cleanup(func() {
		// After kill -9, PostgreSQL would leave its shared memory behind.
		server.Interrupt()
		server.Wait()
	})
	server.AwaitOutput("ready to accept connections")
	return "postgres://bench@" + address + "/postgres?sslmode=disable"
}
