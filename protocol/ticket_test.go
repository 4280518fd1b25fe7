package protocol_test

import (
	"testing"

	"agentfleet/protocol"
)

func TestAQuotationIsNotOurComment(t *testing.T) {
	const marker = "agentfleet:0123456789abcdef.k2x9.00112233aabbccdd"
	for body, ours := range map[string]bool{
		"Blocked.\n<!-- " + marker + " -->":                 true,
		"Blocked.\r\n" + marker + "\r\n":                    true,
		"Blocked.\n{color:#97a0af}" + marker + "{color}":    true,
		"> Blocked.\n> <!-- " + marker + " -->\n\nNot now.": false,
		"Not now.\n> Blocked.\n> " + marker:                 false,
		"{quote}Blocked.\n" + marker + "{quote}\nNot now.":  false,
		"Ask agentfleet: is it ready?":                      false,
	} {
		if protocol.OwnComment(body) != ours {
			t.Errorf("OwnComment(%q) should be %t", body, ours)
		}
	}
}
