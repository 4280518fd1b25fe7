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

// unsigned does not say whether there is a trigger, nor what is wrong with the file.
var unsigned = answer{http.StatusUnauthorized, "the signature is missing or wrong, or no trigger that can fire has this secret"}

func unavailable(err error) answer {
	return answer{http.StatusServiceUnavailable, "nothing was started: " + err.Error()}
}

// Handler takes the deliveries of GitHub, Jira and Slack, which have no token and prove themselves by signature.
func (s *Service) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+HooksPath+"github", receiving(maxWebhookBytes, s.webhook(gitHub)))
	mux.Handle("POST "+HooksPath+"jira", receiving(maxWebhookBytes, s.webhook(jiraSite)))
	mux.Handle("POST "+HooksPath+"slack", receiving(maxSlackBytes, s.slashCommand))
	return mux
}

func receiving(limit int64, receive func(r *http.Request, body []byte) answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// Only a writer that is not a connection's lacks deadlines.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
		reply := answer{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the limit of %d KiB", limit>>10)}
		if r.ContentLength <= limit {
			body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
			if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err == nil {
				reply = receive(r, body)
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

// proof is a delivery whose signature holds.
type proof struct {
	// triggers are the enabled ones that have the secret.
	triggers []config.Trigger
	secret   []byte
	// mac is the signature in one spelling. It names the delivery, since it covers all that can be trusted.
	mac string
}

// prove checks a header of the form SCHEME=HEX against each secret of a kind of trigger, in constant time.
func (s *Service) prove(kind config.TriggerKind, header, scheme string, signed ...[]byte) (p proof) {
	digits, named := strings.CutPrefix(header, scheme+"=")
	offered, err := hex.DecodeString(digits)
	if !named || err != nil || len(offered) != sha256.Size {
		return p
	}
	file := config.LoadTriggers(s.Dir)
	if len(file.Problems) > 0 {
		return p
	}
	for _, t := range file.All {
		secret := []byte(s.variable(t.SecretEnv))
		if t.Kind == kind && t.Enabled && len(secret) > 0 && hmac.Equal(offered, sign(secret, signed...)) {
			p = proof{triggers: append(p.triggers, t), secret: secret, mac: hex.EncodeToString(offered)}
		}
	}
	return p
}
