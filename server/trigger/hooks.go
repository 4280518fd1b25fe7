package trigger

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"agentfleet/config"
)

// HooksPath is where the Handler is mounted.
const HooksPath = "/hooks/"

const (
	maxWebhookBytes = 5 << 20
	maxSlackBytes   = 256 << 10
	bodyTimeout     = 10 * time.Second
)

// answer is a reply to a delivery. Its text shows in the sender's log of deliveries, or to a Slack user.
type answer struct {
	status int
	text   string
}

// unsigned reveals neither whether a trigger exists nor what is wrong with triggers.yaml.
var unsigned = answer{http.StatusUnauthorized, "the signature is missing or wrong, or no trigger that can fire has this secret"}

func unavailable(err error) answer {
	return answer{http.StatusServiceUnavailable, "nothing was started: " + err.Error()}
}

// Handler takes the deliveries of GitHub, Jira and Slack, which have no token and are authenticated by signature.
func (r *Runner) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+HooksPath+"github", receiving(maxWebhookBytes, r.webhook(gitHub)))
	mux.Handle("POST "+HooksPath+"jira", receiving(maxWebhookBytes, r.webhook(jiraSite)))
	mux.Handle("POST "+HooksPath+"slack", receiving(maxSlackBytes, r.slashCommand))
	return mux
}

func receiving(limit int64, receive func(req *http.Request, body []byte) answer) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		// Setting the deadline fails only for a writer without a connection.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
		reply := answer{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the limit of %d KiB", limit>>10)}
		if req.ContentLength <= limit {
			body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, limit))
			if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err == nil {
				reply = receive(req, body)
			} else if !tooLarge {
				reply = answer{http.StatusBadRequest, "the body did not arrive whole"}
			}
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.WriteHeader(reply.status)
		fmt.Fprint(w, reply.text)
	}
}

func sign(secret []byte, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, secret)
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

// verified is a delivery with a valid signature.
type verified struct {
	// triggers are the enabled triggers that use the secret.
	triggers []config.Trigger
	secret   []byte
	// mac is the signature in lower-case hex. It identifies the delivery, since only the signed bytes can be trusted.
	mac string
}

// verify checks a header of the form SCHEME=HEX against each secret of a kind of trigger, in constant time.
func (r *Runner) verify(kind config.TriggerKind, header, scheme string, signed ...[]byte) (p verified) {
	digits, named := strings.CutPrefix(header, scheme+"=")
	offered, err := hex.DecodeString(digits)
	if !named || err != nil || len(offered) != sha256.Size {
		return p
	}
	file := config.LoadTriggers(r.Dir)
	if len(file.Problems) > 0 {
		return p
	}
	for _, t := range file.All {
		secret := []byte(r.variable(t.SecretEnv))
		if t.Kind == kind && t.Enabled && len(secret) > 0 && hmac.Equal(offered, sign(secret, signed...)) {
			p = verified{triggers: append(p.triggers, t), secret: secret, mac: hex.EncodeToString(offered)}
		}
	}
	return p
}
