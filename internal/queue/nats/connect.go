package nats

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Config says how to reach NATS.
type Config struct {
	// URL is nats://[USER:PASSWORD@ or TOKEN@]HOST[:PORT], with tls:// to insist on TLS. Commas separate
	// the nodes of a cluster.
	URL string
	// CredentialsFile is a .creds file, with a user's JWT and seed.
	CredentialsFile string
	// CAFile holds the authorities to trust. Empty means the system's.
	CAFile string
	// CertFile and KeyFile are the client's certificate, for a server that asks for one.
	CertFile, KeyFile string
	// Replicas is the number of copies of the stream. Zero means 3 on a cluster of three or more, else 1.
	Replicas int
	// AckWait is how long a message may stay unacknowledged before it is redelivered. Zero means 30 seconds.
	AckWait time.Duration
	// Log receives outages and dropped messages. Nil discards them.
	Log *slog.Logger
}

const (
	// connectTimeout gives a server that was started at the same moment time to come up.
	connectTimeout = 2 * time.Second
	connectRetry   = 100 * time.Millisecond
	maxReplicas    = 5
)

// errURL does not quote the URL: when it is malformed, any part of it could be the password.
var errURL = errors.New("nats.url must look like nats://[USER:PASSWORD@]HOST[:PORT], starting with tls:// for TLS and " +
	"with commas between servers; in a password, percent-encode / ? # @ % , and spaces")

// Connect connects to NATS and sets up the stream. It tries for a few seconds. From then on the queue
// reconnects by itself for ever, and calls fail promptly meanwhile.
func Connect(ctx context.Context, config Config) (*Queue, error) {
	servers, err := hosts(config.URL)
	if err != nil {
		return nil, err
	}
	if config.Replicas < 0 || config.Replicas > maxReplicas {
		return nil, fmt.Errorf("NATS keeps 1 to %d replicas of a stream, not %d", maxReplicas, config.Replicas)
	}
	q := newQueue(jetstream.FileStorage, config.Replicas, config.AckWait, config.Log)
	giveUp := time.Now().Add(connectTimeout)
	for err = q.dial(config.URL, config.options()...); errors.Is(err, natsgo.ErrNoServers) && time.Now().Before(giveUp); {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(connectRetry):
			err = q.dial(config.URL, config.options()...)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS at %s: %w; %s", servers, err, advice(err))
	}
	_, err = q.Ensure(ctx)
	err = q.explainSilence(err)
	// A cluster that is still electing its leaders is not an error. The fleet waits for it, as in any later outage.
	if err != nil && !isTransient(err) {
		q.Close()
		return nil, fmt.Errorf("cannot use NATS at %s: %w; %s", servers, err, advice(err))
	}
	return q, nil
}

// explainSilence finds the cause of a forbidden request, which the server does not answer but reports on the connection.
func (q *Queue) explainSilence(err error) error {
	if denied := q.conn.LastError(); err != nil && errors.Is(denied, natsgo.ErrPermissionViolation) {
		return denied
	}
	return err
}

func (c Config) options() []natsgo.Option {
	options := []natsgo.Option{
		natsgo.Timeout(requestTimeout),
		// A frozen server keeps its socket open. These options detect that, and switch to another node.
		natsgo.PingInterval(time.Second),
		natsgo.MaxPingsOutstanding(2),
		natsgo.FlusherTimeout(requestTimeout),
		natsgo.ReconnectOnFlusherError(),
	}
	if c.CredentialsFile != "" {
		options = append(options, natsgo.UserCredentials(c.CredentialsFile))
	}
	if c.CAFile != "" {
		options = append(options, natsgo.RootCAs(c.CAFile))
	}
	if c.CertFile+c.KeyFile != "" {
		options = append(options, natsgo.ClientCert(c.CertFile, c.KeyFile))
	}
	return options
}

// hosts checks a list of URLs and returns the part of it that is safe to show.
func hosts(urls string) (string, error) {
	var names []string
	for server := range strings.SplitSeq(strings.Trim(urls, ", "), ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			// After a comma, what looks like a host could be the rest of a password.
			if len(names) > 0 && strings.Contains(server, "@") {
				return "", errURL
			}
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") ||
			!slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return "", errURL
		}
		names = append(names, u.Host)
	}
	return strings.Join(names, ", "), nil
}

// advice says what to do about a failure at start-up.
func advice(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unreadable := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, natsgo.ErrAuthorization):
		return "check the user and password in nats.url, or nats.credentials_file"
	case errors.Is(err, natsgo.ErrSecureConnWanted):
		return "the server does not offer TLS: turn it on there, or use nats:// and no certificate files"
	case unreadable:
		return "check the files named in the nats settings; a client certificate needs both nats.cert_file and nats.key_file"
	case untrusted:
		return "set nats.ca_file to the authority that signed the server's certificate, and use a host name that it lists"
	case strings.Contains(err.Error(), "remote error: tls") || errors.Is(err, natsgo.ErrTLS):
		return "if the server asks for a client certificate, set nats.cert_file and nats.key_file"
	case errors.Is(err, natsgo.ErrNoResponders) || code(err) == jetstream.JSErrCodeJetStreamNotEnabled ||
		code(err) == jetstream.JSErrCodeJetStreamNotEnabledForAccount:
		return "start nats-server with --jetstream, and enable JetStream for this account"
	case code(err) == codeNotClustered:
		return "a single server keeps one copy, so leave nats.replicas unset"
	case errors.Is(err, natsgo.ErrPermissionViolation):
		return "let this user publish to agentfleet.>, $JS.API.> and $JS.ACK.>, and subscribe to _INBOX.>"
	case code(err) != 0:
		return fmt.Sprintf("the server refused this, so check the account's JetStream limits and its other streams: agentfleet needs "+
			"one stream on disk, of %d MiB or more, with %d consumers and the subjects %s*", leastStreamBytes>>20, len(lanes), subjectPrefix)
	case errors.Is(err, natsgo.ErrMaxConnectionsExceeded) || errors.Is(err, natsgo.ErrMaxAccountConnectionsExceeded):
		return "raise that limit on the server; each agentfleet process needs one connection"
	default:
		return "check nats.url and that the server is running"
	}
}
