package service_test

import (
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/server/service"
)

func TestATokenAndItsSessionGiveTheSameAccess(t *testing.T) {
	auth := service.Authenticator{Tokens: []string{"first", "", "second", "both"}, ReadToken: "both"}
	for token, want := range map[string]service.Access{
		"first": service.FullAccess, "second": service.FullAccess, "both": service.ReadAccess,
		"": service.NoAccess, "firs": service.NoAccess, "first" + " ": service.NoAccess,
	} {
		session := service.NewSession(token)
		if byToken, bySession := auth.ByToken(token).Access, auth.BySession(session).Access; byToken != want || bySession != want {
			t.Errorf("%q gives access %d, and its session %d, want %d", token, byToken, bySession, want)
		}
		if auth.ByToken(session).Access != service.NoAccess || auth.BySession(token).Access != service.NoAccess {
			t.Errorf("%q and its session can be used for each other", token)
		}
	}
}

func TestASessionExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		auth, session := service.Authenticator{Tokens: []string{"token"}}, service.NewSession("token")
		time.Sleep(service.SessionLife)
		if auth.BySession(session).Access != service.FullAccess {
			t.Error("the session expired early")
		}
		time.Sleep(time.Second)
		if auth.BySession(session).Access != service.NoAccess {
			t.Error("the session did not expire")
		}
	})
}
