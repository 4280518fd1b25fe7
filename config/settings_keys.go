package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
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

func (s setting) isPath() bool { return strings.HasSuffix(s.key, "_file") }

// settingsTable lists the settings, each writing to its field of into.
func settingsTable(into *Settings) []setting {
	return []setting{
		{"nats.url", "", "`URL` of NATS, or several with commas between (default: embedded)", textSetting(&into.NATS.URL)},
		{"nats.credentials_file", "", "NATS credentials `FILE`", textSetting(&into.NATS.CredentialsFile)},
		{"nats.ca_file", "", "`FILE` with the authority that signed NATS's certificate", textSetting(&into.NATS.CAFile)},
		{"nats.cert_file", "", "client certificate `FILE` for NATS", textSetting(&into.NATS.CertFile)},
		{"nats.key_file", "", "client key `FILE` for NATS", textSetting(&into.NATS.KeyFile)},
		{"nats.replicas", "", "keep `N` copies of the stream in a NATS cluster", countSetting(&into.NATS.Replicas, 5)},
		{"redis.url", "", "`URL` of Redis (default: embedded)", textSetting(&into.Redis.URL)},
		{"redis.ca_file", "", "`FILE` with the authority that signed Redis's certificate", textSetting(&into.Redis.CAFile)},
		{"redis.cert_file", "", "client certificate `FILE` for Redis", textSetting(&into.Redis.CertFile)},
		{"redis.key_file", "", "client key `FILE` for Redis", textSetting(&into.Redis.KeyFile)},
		{"listen", "127.0.0.1:7420", "`HOST:PORT` for the API and the web pages", listenSetting(&into.Listen)},
		{"public_url", "", "`URL` at which browsers reach the web pages through a proxy or an Ingress", publicURLSetting(&into.PublicURL)},
		{"metrics.listen", "", "`HOST:PORT` for /metrics, /healthz and /readyz (default: off)", listenSetting(&into.MetricsListen)},
		{"log.level", "", "least `LEVEL` to log: debug, info, warn or error (default: info)", logLevelSetting(&into.LogLevel)},
		{"log.format", "text", "`FORMAT` of the log: text or json", logFormatSetting(&into.LogJSON)},
		{"server", "", "`URL` of a fleet to use instead of this workspace's own", serverSetting(&into.Server)},
		{"token", "", "the API's bearer `TOKEN`; AGENTFLEET_TOKEN keeps it out of process lists", tokenSetting(&into.Token)},
		{"read_token", "", "a `TOKEN` for viewers, who can change and start nothing", tokenSetting(&into.ReadToken)},
		{"worker.slots", "64", "run `N` steps at once", countSetting(&into.WorkerSlots, protocol.MaxConcurrency)},
		{"worker.lease", "15s", "`TIME` after which a silent worker loses its steps", leaseSetting(&into.WorkerLease)},
		{"batch.concurrency", "16", "run `N` tickets of a batch at once, unless it says otherwise", countSetting(&into.BatchConcurrency, protocol.MaxConcurrency)},
		{"budget.daily_usd", "", "most `USD` to spend in a UTC day, or none to lift that budget (default: the fleet keeps its budget)", budgetSetting(&into.DailyBudget)},
		{"budget.monthly_usd", "", "most `USD` to spend in a UTC month, or none to lift that budget (default: the fleet keeps its budget)", budgetSetting(&into.MonthlyBudget)},
		{"retention", "", "`TIME` to keep finished work, such as 30d, or keep (default: keep when embedded, 90d on Redis)", retentionSetting(&into.Retention)},
	}
}

func textSetting(into *string) func(string) error {
	return func(text string) error {
		*into = text
		return nil
	}
}

func countSetting(into *int, most int) func(string) error {
	return func(text string) (err error) {
		if *into, err = strconv.Atoi(text); err != nil || *into < 1 || *into > most {
			return fmt.Errorf("must be a whole number from 1 to %d, not %q", most, text)
		}
		return nil
	}
}

func listenSetting(into *string) func(string) error {
	return func(text string) error {
		_, port, splitErr := net.SplitHostPort(text)
		if _, err := strconv.ParseUint(port, 10, 16); splitErr != nil || err != nil {
			return fmt.Errorf("must be HOST:PORT, such as 127.0.0.1:7420, not %q", text)
		}
		*into = text
		return nil
	}
}

func logLevelSetting(into **slog.Level) func(string) error {
	return func(text string) error {
		*into = new(slog.Level)
		if (*into).UnmarshalText([]byte(text)) != nil {
			return fmt.Errorf("must be debug, info, warn or error, not %q", text)
		}
		return nil
	}
}

func logFormatSetting(isJSON *bool) func(string) error {
	return func(text string) error {
		if *isJSON = strings.EqualFold(text, "json"); !*isJSON && !strings.EqualFold(text, "text") {
			return fmt.Errorf("must be text or json, not %q", text)
		}
		return nil
	}
}

func serverSetting(into *string) func(string) error {
	return func(text string) error {
		address, err := webAddress(text)
		if err != nil {
			return err
		}
		if address.User != nil || address.RawQuery != "" || address.Fragment != "" {
			return errors.New("takes no user, password or query; the token setting is what opens a server")
		}
		*into = strings.TrimSuffix(strings.TrimRight(text, "/"), "/v1")
		return nil
	}
}

func publicURLSetting(into *string) func(string) error {
	return func(text string) error {
		var ok bool
		if *into, ok = webOrigin(text); !ok {
			return errors.New("must be a URL with no path, such as https://agentfleet.example.com")
		}
		return nil
	}
}

func tokenSetting(into *string) func(string) error {
	return func(text string) error {
		if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
			return errors.New("must be one line of ASCII, since it is sent in a header")
		}
		*into = text
		return nil
	}
}

func leaseSetting(into *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *into, err = time.ParseDuration(text); err != nil || *into < 100*time.Millisecond || *into > time.Hour {
			return fmt.Errorf("must be a time from 100ms to 1h, such as 15s, not %q", text)
		}
		return nil
	}
}

func budgetSetting(into *protocol.BudgetSetting) func(string) error {
	return func(text string) error {
		if into.Lift = strings.EqualFold(text, "none"); into.Lift {
			return nil
		}
		amount, err := protocol.ParseMoney(text)
		if err != nil {
			return fmt.Errorf("is wrong: %w; the value none lifts the budget", err)
		}
		into.Limit = &amount
		return nil
	}
}

func retentionSetting(into *time.Duration) func(string) error {
	return func(text string) (err error) {
		if strings.EqualFold(text, "keep") {
			*into = 0
			return nil
		}
		if days, inDays := strings.CutSuffix(text, "d"); inDays {
			var count uint64
			count, err = strconv.ParseUint(days, 10, 16)
			*into = time.Duration(count) * 24 * time.Hour
		} else {
			*into, err = time.ParseDuration(text)
		}
		if err != nil || *into < 0 {
			return fmt.Errorf("must be a time such as 90d or 36h, or keep, not %q", text)
		}
		return nil
	}
}
