package chaos_test

import (
	"strings"
	"testing"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
)

func TestBothServersTakeCredentialsAndTLSFromTheSettings(t *testing.T) {
	t.Parallel()
	const secret, password = "s3cret", "s3cret/with@signs"
	forRedis, forNATS := rig.NewCertificates(t), rig.NewCertificates(t)
	redis := rig.StartRedis(t, rig.RedisOptions{Password: password, TLS: forRedis})
	nats := rig.StartNATS(t, rig.NATSOptions{User: "fleet", Password: password, TLS: forNATS})
	files := func(server string, c *rig.Certificates) []string {
		prefix := "AGENTFLEET_" + server
		return []string{prefix + "_CA_FILE=" + c.CAFile, prefix + "_CERT_FILE=" + c.CertFile, prefix + "_KEY_FILE=" + c.KeyFile}
	}
	f := cluster.Start(t, cluster.Options{
		Dispatchers: 1, Workers: 1, RedisURL: redis.URL(), NATSURL: nats.URL(), Files: workspace,
		Env: append(files("REDIS", forRedis), files("NATS", forNATS)...),
	})

	// After the restarts, each process must present its password and certificate again.
	release := holdCalls(f, "private")
	id := f.SubmitBatch(chainBatch(2), cluster.Tickets(2))
	f.AwaitCalls(2)
	redis.Restart()
	nats.Restart()
	release()
	wantPaidOnce(t, f, id, 2)

	logs := []string{f.Dispatchers[0].Output(), f.Workers[0].Output()}
	// The tests of the Redis engine and the NATS queue cover the advice for each other mistake.
	for _, setting := range []string{"AGENTFLEET_REDIS_URL=" + redis.URL(), "AGENTFLEET_NATS_URL=" + nats.URL()} {
		mistyped := strings.Replace(setting, "signs", "typo", 1)
		worker := f.Command([]string{mistyped}, "worker")
		if code := worker.Wait(); code != 2 || !strings.Contains(worker.Output(), "password") {
			t.Errorf("with %s a worker exited %d, and should name the password:\n%s", mistyped, code, worker.Output())
		}
		logs = append(logs, worker.Output())
	}
	for _, log := range logs {
		if strings.Contains(log, secret) {
			t.Errorf("the password is in a log:\n%s", log)
		}
	}
}
