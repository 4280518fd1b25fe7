package provider

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"agentfleet/internal/tool/program"
	"agentfleet/protocol"
)

const (
	hiddenMark = "[key]"
	// A shorter key is a dummy for a local server, and hiding it would garble messages.
	minSecretBytes = 4
	// A server may quote only a part of a secret. A part of minPartBytes is no word by chance.
	minPartBytes = 12
	// searchedBytes is more than is ever quoted of a text.
	searchedBytes = 8 << 10
)

// keepSecret adds a value to those that hide takes out. Of a value such as "Bearer TOKEN", a server may quote only the token.
func (c *credential) keepSecret(value string) {
	forms := append(program.Spellings(value), strings.ReplaceAll(value, "/", `\/`), value[strings.LastIndex(value, " ")+1:])
	for _, secret := range forms {
		if len(secret) >= minSecretBytes && !slices.Contains(c.secrets, secret) {
			c.secrets = append(c.secrets, secret)
		}
	}
	slices.SortFunc(c.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// hide gives the start of a server's text, without the secrets or long parts of them.
func (c *credential) hide(text string) string {
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, hiddenMark)
	}
	inSecret := func(part string) bool {
		return slices.ContainsFunc(c.secrets, func(secret string) bool { return strings.Contains(secret, part) })
	}
	var shown strings.Builder
	for rest := text[:min(len(text), searchedBytes)]; rest != ""; {
		end := minPartBytes - 1
		for end < len(rest) && inSecret(rest[end+1-minPartBytes:end+1]) {
			end++
		}
		if end < minPartBytes {
			shown.WriteByte(rest[0])
			rest = rest[1:]
		} else {
			shown.WriteString(hiddenMark)
			rest = rest[end:]
		}
	}
	return shown.String()
}

// hideKeyIn is for a gateway that answers with its own request. A header's value stays, since it may be a name that an answer rightly has.
func (c *credential) hideKeyIn(turn *protocol.Message) {
	if len(c.key) >= minPartBytes && strings.Contains(turn.Text, c.key) {
		turn.Text, turn.Raw = strings.ReplaceAll(turn.Text, c.key, hiddenMark), bytes.ReplaceAll(turn.Raw, []byte(c.key), []byte(hiddenMark))
	}
}
