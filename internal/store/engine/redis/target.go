package redis

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// target is a parsed Config. It has an address, or Sentinels and a name.
type target struct {
	address  string
	login    login
	database int
	tls      *tls.Config

	sentinels     []string
	name          string
	sentinelLogin login
}

type login struct{ user, password string }

// String is safe to show.
func (t target) String() string {
	if t.address != "" {
		return "Redis at " + t.address
	}
	return fmt.Sprintf("Redis %q through the Sentinels at %s", t.name, strings.Join(t.sentinels, ", "))
}

// No error quotes the URL: when it is malformed, any part of it could be the password.
var (
	errURL = errors.New("redis.url must look like redis://[[USER]:PASSWORD@]HOST[:PORT][/DB] or " +
		"redis+sentinel://[[USER]:PASSWORD@]HOST[:PORT][,HOST[:PORT]...]/NAME[/DB], starting with rediss for TLS; " +
		"in a password, percent-encode / ? # @ % and spaces")
	errOption = errors.New("redis.url takes no options but sentinel_username and sentinel_password, and those only with redis+sentinel://")
)

// urlParts takes the hosts out, since net/url accepts only one.
var urlParts = regexp.MustCompile(`^(?i:redis(s?)(\+sentinel)?)://([^/?#]*@)?([^/?#@]+)([^#@]*)$`)

func parseTarget(config Config) (target, error) {
	parts := urlParts.FindStringSubmatch(strings.TrimSpace(config.URL))
	if parts == nil {
		return target{}, errURL
	}
	secure, sentinel, credentials, hosts, rest := parts[1] != "", parts[2] != "", parts[3], parts[4], parts[5]
	u, err := url.Parse("redis://" + credentials + "host" + rest)
	if err != nil {
		return target{}, errURL
	}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return target{}, errURL
	}
	var t target
	t.login.user = u.User.Username()
	t.login.password, _ = u.User.Password()
	if t.login.user != "" && t.login.password == "" {
		return target{}, errors.New("redis.url has a user but no password; a password alone goes after a colon, as in redis://:PASSWORD@HOST")
	}

	database := strings.Trim(u.Path, "/")
	if sentinel {
		t.name, database, _ = strings.Cut(database, "/")
		err = t.setSentinels(hosts, options)
	} else {
		t.address, err = parseAddress(hosts, "6379")
	}
	if err != nil {
		return target{}, err
	}
	if t.database, err = strconv.Atoi(cmp.Or(database, "0")); err != nil || t.database < 0 {
		return target{}, errURL
	}
	if len(options) > 0 {
		return target{}, errOption
	}
	t.tls, err = loadTLS(config, secure)
	return t, err
}

// setSentinels removes the options that it uses.
func (t *target) setSentinels(hosts string, options url.Values) error {
	if t.name == "" {
		return errors.New("redis.url must name the primary that the Sentinels monitor, as in redis+sentinel://HOST:26379/mymaster")
	}
	for host := range strings.SplitSeq(hosts, ",") {
		address, err := parseAddress(strings.TrimSpace(host), "26379")
		if err != nil {
			return err
		}
		t.sentinels = append(t.sentinels, address)
	}
	// Sentinels often share the primary's password, and a Sentinel without a password accepts any.
	t.sentinelLogin = login{options.Get("sentinel_username"), cmp.Or(options.Get("sentinel_password"), t.login.password)}
	options.Del("sentinel_username")
	options.Del("sentinel_password")
	return nil
}

func parseAddress(host, defaultPort string) (string, error) {
	u, err := url.Parse("redis://" + host)
	if err != nil || u.Hostname() == "" || strings.Contains(host, ",") {
		return "", errURL
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort)), nil
}

func loadTLS(config Config, secure bool) (*tls.Config, error) {
	if !secure {
		if config.CAFile+config.CertFile+config.KeyFile != "" {
			return nil, errors.New("TLS files are set for Redis, but redis.url would connect in the clear; start it with rediss")
		}
		return nil, nil
	}
	security := &tls.Config{MinVersion: tls.VersionTLS12}
	if config.CAFile != "" {
		authorities, err := os.ReadFile(config.CAFile)
		if err != nil {
			return nil, fmt.Errorf("read the CA file for Redis: %w", err)
		}
		security.RootCAs = x509.NewCertPool()
		if !security.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("the CA file for Redis, %s, holds no PEM certificate", config.CAFile)
		}
	}
	if config.CertFile+config.KeyFile != "" {
		certificate, err := tls.LoadX509KeyPair(config.CertFile, config.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("load the client certificate for Redis, which needs both a certificate file and a key file: %w", err)
		}
		security.Certificates = []tls.Certificate{certificate}
	}
	return security, nil
}
