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

	// Reconnecting has to present everything again.
	release := holdCalls(f, "private")
	id := f.SubmitBatch(chainBatch(2), cluster.Tickets(2))
	f.AwaitCalls(2)
	redis.Restart()
	nats.Restart()
	release()
	wantPaidOnce(t, f, id, 2)

	logs := []string{f.Dispatchers[0].Output(), f.Workers[0].Output()}
	for _, mistake := range []struct {
		env    []string
		advice string
	}{
		{[]string{"AGENTFLEET_REDIS_URL=" + strings.Replace(redis.URL(), "signs", "typo", 1)}, "password"},
		{[]string{"AGENTFLEET_NATS_URL=" + strings.Replace(nats.URL(), "signs", "typo", 1)}, "password"},
		{[]string{"AGENTFLEET_REDIS_CA_FILE=" + forNATS.CAFile}, "redis.ca_file"},
		{[]string{"AGENTFLEET_NATS_CA_FILE=" + forRedis.CAFile}, "nats.ca_file"},
		{[]string{"AGENTFLEET_REDIS_CERT_FILE=", "AGENTFLEET_REDIS_KEY_FILE="}, "redis.cert_file"},
		{[]string{"AGENTFLEET_NATS_CERT_FILE=", "AGENTFLEET_NATS_KEY_FILE="}, "nats.cert_file"},
	} {
		worker := f.Command(mistake.env, "worker")
		if code := worker.Wait(); code != 2 || !strings.Contains(worker.Output(), mistake.advice) {
			t.Errorf("with %s a worker exited %d, and should name %s:\n%s", mistake.env, code, mistake.advice, worker.Output())
		}
		logs = append(logs, worker.Output())
	}
	for _, log := range logs {
		if strings.Contains(log, secret) {
			t.Errorf("the password is in a log:\n%s", log)
		}
	}
}
