package config

import (
	"cmp"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"agentfleet/protocol"
)

// Settings say where a fleet runs and how much it may do.
type Settings struct {
	NATS  NATSSettings
	Redis RedisSettings
	// Listen is the HOST:PORT of serve and dispatcher.
	Listen string
	// MetricsListen is the HOST:PORT of /metrics, /healthz and /readyz; empty serves none.
	MetricsListen string
	// Server is the URL of a fleet to use instead of this workspace's own.
	Server string
	Token  string
	// ReadToken gives viewers read-only access to the API and the pages.
	ReadToken string
	// PublicURL is where browsers reach the pages through a proxy or an Ingress.
	PublicURL string

	WorkerSlots        int
	WorkerLease        time.Duration
	BatchConcurrency   int
	EconomyConcurrency int
	// CacheDir is empty for the user's usual folder of caches.
	CacheDir string
	CacheGB  int
	// Budgets are this process's settings for the budgets of the fleet and of its teams.
	Budgets protocol.BudgetSettings
	// Retention is how long finished work is kept; zero keeps it for ever.
	Retention time.Duration

	Redact Redaction

	// LogLevel is nil to leave the level to the command.
	LogLevel *slog.Level
	LogJSON  bool
}

// NATSSettings say how to connect to NATS. URL is empty for the embedded server.
type NATSSettings struct {
	TLSFiles
	URL             string
	CredentialsFile string
	Replicas        int
}

// RedisSettings say how to connect to Redis. URL is empty for the embedded store.
type RedisSettings struct {
	TLSFiles
	URL string
}

// TLSFiles name a private authority's certificate, and a client's own certificate and key.
type TLSFiles struct{ CAFile, CertFile, KeyFile string }

// Embedded reports whether the store and the queue run inside the process.
func (s Settings) Embedded() bool { return s.Redis.URL == "" }

// Redis keeps everything in memory, so by default finished work is deleted after a while.
const redisRetention = 90 * 24 * time.Hour

// AddSettingFlags declares a flag for each setting whose key starts with one of the prefixes.
func AddSettingFlags(flags *pflag.FlagSet, prefixes ...string) {
	for _, s := range settingsTable(&Settings{}) {
		for _, prefix := range prefixes {
			if strings.HasPrefix(s.key, prefix) {
				flags.String(s.flag(), s.byDefault, s.usage)
			}
		}
	}
}

// LoadSettings reads flags, then AGENTFLEET_* variables, then the agentfleet.yaml of the workspace and
// of the personal folder, which may be empty. Its error is Problems.
func LoadSettings(flags *pflag.FlagSet, workspace, personal string) (Settings, error) {
	var problems Problems
	settings := Settings{Budgets: protocol.BudgetSettings{}}
	written := readSettingsFiles(workspace, personal, &settings, &problems)
	layers := viper.New()
	origins := map[string]settingOrigin{}
	for _, s := range settingsTable(&settings) {
		origin, err := s.bind(layers, flags, written[s.key])
		if err != nil {
			return Settings{}, err
		}
		text := strings.TrimSpace(layers.GetString(s.key))
		if text == "" {
			continue
		}
		origins[s.key] = origin
		if err := s.apply(text); err != nil {
			problems.Add(origin.at, "%s %v", origin.name, err)
		}
	}
	for _, pair := range [][2]string{
		{"nats.url", "redis.url"}, {"nats.cert_file", "nats.key_file"}, {"redis.cert_file", "redis.key_file"},
	} {
		for i, key := range pair {
			origin, set := origins[key]
			if _, both := origins[pair[1-i]]; set && !both {
				problems.Add(origin.at, "%s is set and %s is not; set both or neither", origin.name, pair[1-i])
			}
		}
	}
	if origin, set := origins["read_token"]; set && settings.ReadToken == settings.Token {
		problems.Add(origin.at, "%s is the same as token, so viewers could change everything; give it a value of its own", origin.name)
	}
	for _, id := range protocol.BudgetsOn("") {
		if setting, given := settings.Budgets[id]; given {
			setting.Source = origins[id.Setting()].String()
			settings.Budgets[id] = setting
		}
	}
	if _, set := origins["retention"]; !set && !settings.Embedded() {
		settings.Retention = redisRetention
	}
	if len(problems) > 0 {
		return Settings{}, problems.Sorted()
	}
	return settings, nil
}

// settingOrigin is where a value came from, and what the user calls it there.
type settingOrigin struct {
	at   Position
	name string
}

func (o settingOrigin) String() string {
	if o.at.File == "" {
		return o.name
	}
	return o.name + " in " + o.at.File
}

// bind tells viper all the places that the setting may come from, and returns the one that takes precedence.
func (s setting) bind(layers *viper.Viper, flags *pflag.FlagSet, written Text) (settingOrigin, error) {
	layers.SetDefault(s.key, cmp.Or(written.Value, s.byDefault))
	layers.MustBindEnv(s.key, s.variable())
	if flags.Changed(s.flag()) {
		return settingOrigin{name: "--" + s.flag()}, layers.BindPFlag(s.key, flags.Lookup(s.flag()))
	}
	if os.Getenv(s.variable()) != "" {
		return settingOrigin{name: s.variable()}, nil
	}
	return settingOrigin{at: written.Position, name: s.key}, nil
}
