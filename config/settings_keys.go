package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"agentfleet/protocol"
)

// setting is one key of agentfleet.yaml, which is also a variable and a flag.
type setting struct {
	key string
	// byDefault is the default value, as a user would write it.
	byDefault string
	usage     string
	// apply's error is worded to follow the setting's name. It never quotes a value that may contain a secret.
	apply func(text string) error
}

func (s setting) flag() string { return strings.NewReplacer(".", "-", "_", "-").Replace(s.key) }

func (s setting) variable() string {
	return "AGENTFLEET_" + strings.ToUpper(strings.ReplaceAll(s.key, ".", "_"))
}

// settingsTable lists the settings, each writing to its field of into.
func settingsTable(into *Settings) []setting {
	return []setting{
		{"nats.url", "", "`URL` of NATS, or several with commas between (default: embedded)", setBy(&into.NATS.URL, parseText)},
		{"nats.credentials_file", "", "NATS credentials `FILE`", setBy(&into.NATS.CredentialsFile, parseText)},
		{"nats.ca_file", "", "`FILE` with the authority that signed NATS's certificate", setBy(&into.NATS.CAFile, parseText)},
		{"nats.cert_file", "", "client certificate `FILE` for NATS", setBy(&into.NATS.CertFile, parseText)},
		{"nats.key_file", "", "client key `FILE` for NATS", setBy(&into.NATS.KeyFile, parseText)},
		{"nats.replicas", "", "keep `N` copies of the stream in a NATS cluster", setBy(&into.NATS.Replicas, parseCount(5))},
		{"redis.url", "", "`URL` of Redis (default: embedded)", setBy(&into.Redis.URL, parseText)},
		{"redis.ca_file", "", "`FILE` with the authority that signed Redis's certificate", setBy(&into.Redis.CAFile, parseText)},
		{"redis.cert_file", "", "client certificate `FILE` for Redis", setBy(&into.Redis.CertFile, parseText)},
		{"redis.key_file", "", "client key `FILE` for Redis", setBy(&into.Redis.KeyFile, parseText)},
		{"listen", "127.0.0.1:7420", "`HOST:PORT` for the API and the web pages", setBy(&into.Listen, parseListen)},
		{"public_url", "", "`URL` at which browsers reach the web pages through a proxy or an Ingress", setBy(&into.PublicURL, parsePublicURL)},
		{"metrics.listen", "", "`HOST:PORT` for /metrics, /healthz and /readyz (default: off)", setBy(&into.MetricsListen, parseListen)},
		{"log.level", "", "least `LEVEL` to log: debug, info, warn or error (default: info)", setBy(&into.LogLevel, parseLogLevel)},
		{"log.format", "text", "`FORMAT` of the log: text or json", setBy(&into.LogJSON, parseLogFormat)},
		{"server", "", "`URL` of a fleet to use instead of this workspace's own", setBy(&into.Server, parseServer)},
		{"token", "", "your own `TOKEN` or the fleet's; AGENTFLEET_TOKEN keeps it out of process lists", setBy(&into.Token, parseToken)},
		{"read_token", "", "a `TOKEN` for viewers, who can change and start nothing", setBy(&into.ReadToken, parseToken)},
		{"worker.slots", "64", "run `N` steps at once", setBy(&into.WorkerSlots, parseCount(protocol.MaxConcurrency))},
		{"worker.lease", "15s", "`TIME` after which a silent worker loses its steps", setBy(&into.WorkerLease, parseLease)},
		{"worker.cache_dir", "", "`FOLDER` for repositories and their checkouts (default: agentfleet in the user's cache folder)", setBy(&into.CacheDir, filepath.Abs)},
		{"worker.cache_gb", "5", "keep `N` GB of repositories that are not in use", setBy(&into.CacheGB, parseCount(100_000))},
		{"batch.concurrency", "16", "run `N` tickets of a batch at once, unless it says otherwise", setBy(&into.BatchConcurrency, parseCount(protocol.MaxConcurrency))},
		{"batch.economy_concurrency", "1000", "run `N` tickets at once if their calls go in provider batches", setBy(&into.EconomyConcurrency, parseCount(protocol.MaxConcurrency))},
		{"budget.daily_usd", "", "most `USD` to spend in a UTC day, or none to lift that budget (default: the fleet keeps its budget)", into.setBudget(protocol.DailyBudget, "")},
		{"budget.monthly_usd", "", "most `USD` to spend in a UTC month, or none to lift that budget (default: the fleet keeps its budget)", into.setBudget(protocol.MonthlyBudget, "")},
		{"retention", "", "`TIME` to keep finished work, such as 30d, or keep (default: keep when embedded, 90d on Redis)", setBy(&into.Retention, parseRetention)},
	}
}

// setBy returns a setting's apply, which stores the result of parse in the field.
func setBy[T any](field *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*field, err = parse(text)
		return err
	}
}

func parseText(text string) (string, error) { return text, nil }

func parseCount(most int) func(string) (int, error) {
	return func(text string) (int, error) {
		if count, err := strconv.Atoi(text); err == nil && count >= 1 && count <= most {
			return count, nil
		}
		return 0, fmt.Errorf("must be a whole number from 1 to %d, not %q", most, text)
	}
}

func parseListen(text string) (string, error) {
	_, port, splitErr := net.SplitHostPort(text)
	if _, err := strconv.ParseUint(port, 10, 16); splitErr != nil || err != nil {
		return "", fmt.Errorf("must be HOST:PORT, such as 127.0.0.1:7420, not %q", text)
	}
	return text, nil
}

func parseLogLevel(text string) (*slog.Level, error) {
	if level := new(slog.Level); level.UnmarshalText([]byte(text)) == nil {
		return level, nil
	}
	return nil, fmt.Errorf("must be debug, info, warn or error, not %q", text)
}

func parseLogFormat(text string) (isJSON bool, err error) {
	if isJSON = strings.EqualFold(text, "json"); isJSON || strings.EqualFold(text, "text") {
		return isJSON, nil
	}
	return false, fmt.Errorf("must be text or json, not %q", text)
}

func parseServer(text string) (string, error) {
	address, err := webAddress(text)
	if err != nil {
		return "", err
	}
	if address.User != nil || address.RawQuery != "" || address.Fragment != "" {
		return "", errors.New("takes no user, password or query; the token setting is what opens a server")
	}
	return strings.TrimSuffix(strings.TrimRight(text, "/"), "/v1"), nil
}

func parsePublicURL(text string) (string, error) {
	if origin, ok := webOrigin(text); ok {
		return origin, nil
	}
	return "", errors.New("must be a URL with no path, such as https://agentfleet.example.com")
}

func parseToken(text string) (string, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", errors.New("must be one line of ASCII, since it is sent in a header")
	}
	return text, nil
}

func parseLease(text string) (time.Duration, error) {
	if lease, err := time.ParseDuration(text); err == nil && lease >= 100*time.Millisecond && lease <= time.Hour {
		return lease, nil
	}
	return 0, fmt.Errorf("must be a time from 100ms to 1h, such as 15s, not %q", text)
}

func parseRetention(text string) (time.Duration, error) {
	if strings.EqualFold(text, "keep") {
		return 0, nil
	}
	retention, err := ParseDuration(text)
	if err != nil || retention < 0 {
		return 0, fmt.Errorf("must be a time such as 90d or 36h, or keep, not %q", text)
	}
	return retention, nil
}

// ParseDuration is time.ParseDuration that also takes whole days, such as 90d.
func ParseDuration(text string) (time.Duration, error) {
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		count, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(count) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}
