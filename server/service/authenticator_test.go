package service_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// door is an Authenticator, with the service that manages its people's tokens.
type door struct {
	*testing.T
	service.Authenticator
	*service.Service
}

func newDoor(t *testing.T) door {
	t.Helper()
	records, err := store.Open(t.Context(), memory.New())
	if err != nil {
		t.Fatal(err)
	}
	auth := service.Authenticator{Store: records, Tokens: []string{"first", "", "second", "both"}, ReadToken: "both"}
	return door{t, auth, service.New(service.Config{Store: records, Log: slog.New(slog.DiscardHandler)})}
}

// signIn makes a token, and opens a session with it.
func (d door) signIn(request protocol.TokenRequest) (token, session string) {
	d.Helper()
	created, err := d.CreateToken(d.Context(), service.Process, request)
	if err == nil {
		session, err = d.OpenSession(d.Context(), created.Token)
	}
	if err != nil {
		d.Fatal(err)
	}
	return created.Token, session
}

// expect checks who a token and a session stand for. The zero Identity means that both are refused.
func (d door) expect(token, session string, want protocol.Identity) {
	d.Helper()
	byToken, tokenErr := d.ByToken(d.Context(), token)
	bySession, sessionErr := d.BySession(d.Context(), session)
	refused := protocol.IsRefusal(tokenErr, protocol.Unauthorized) && protocol.IsRefusal(sessionErr, protocol.Unauthorized)
	if byToken.Identity != want || bySession.Identity != want || refused != (want.Role == "") {
		d.Errorf("%q is %+v (%v), and its session %+v (%v), want %+v", token, byToken.Identity, tokenErr, bySession.Identity, sessionErr, want)
	}
}

var ana = protocol.Identity{Owner: protocol.Owner{User: "Ana Lee", Team: "shop"}, Role: protocol.Member}

func TestASharedTokenAndItsSessionHaveTheSameRole(t *testing.T) {
	d := newDoor(t)
	for token, want := range map[string]protocol.Role{
		"first": protocol.Admin, "second": protocol.Admin, "both": protocol.Viewer, "": "", "firs": "", "first" + " ": "", "aft_GUESSGUESSGUESSGUESSGUESS2": "",
	} {
		session, _ := d.OpenSession(t.Context(), token)
		d.expect(token, session, protocol.Identity{Role: want})
		d.expect(session, token, protocol.Identity{})
	}
}

func TestRevokingEndsATokenAndItsSessionsEvenIfTheNameIsUsedAgain(t *testing.T) {
	d := newDoor(t)
	request := protocol.TokenRequest{Name: "Ana Lee", Role: "Member", Team: "Shop"}
	token, session := d.signIn(request)
	d.expect(token, session, ana)
	if _, err := d.CreateToken(t.Context(), service.Process, protocol.TokenRequest{Name: "ana lee", Role: protocol.Admin}); !protocol.IsRefusal(err, protocol.Conflict) {
		t.Errorf("a second token of that name: %v", err)
	}
	if _, err := d.RevokeToken(t.Context(), service.Process, "ANA LEE"); err != nil {
		t.Fatal(err)
	}
	next, nextSession := d.signIn(request)
	d.expect(token, session, protocol.Identity{})
	d.expect(next, nextSession, ana)
}

func TestSigningOutEndsOnlyThatSession(t *testing.T) {
	d := newDoor(t)
	ended, _ := d.OpenSession(t.Context(), "first")
	kept, _ := d.OpenSession(t.Context(), "first")
	if err := d.EndSession(t.Context(), ended); err != nil {
		t.Fatal(err)
	}
	d.expect("", ended, protocol.Identity{})
	d.expect("first", kept, protocol.Identity{Role: protocol.Admin})
}

func TestTokensAndSessionsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoor(t)
		shared, _ := d.OpenSession(t.Context(), "first")
		token, session := d.signIn(protocol.TokenRequest{Name: "Ana Lee", Role: protocol.Member, Team: "shop", ExpiresAt: time.Now().Add(time.Hour)})
		time.Sleep(time.Hour - time.Second)
		d.expect(token, session, ana)
		time.Sleep(time.Second)
		d.expect(token, session, protocol.Identity{})
		if all, err := d.Service.Tokens(t.Context(), service.Process); err != nil || len(all) != 1 || !all[0].Expired {
			t.Errorf("the list is %+v (%v)", all, err)
		}
		time.Sleep(service.SessionLife - time.Hour - time.Second)
		d.expect("first", shared, protocol.Identity{Role: protocol.Admin})
		time.Sleep(time.Second)
		d.expect("", shared, protocol.Identity{})
	})
}

func TestANameIsTakenHoweverItIsEncodedAndANewTeamIsPointedOut(t *testing.T) {
	d := newDoor(t)
	d.signIn(protocol.TokenRequest{Name: "José", Role: protocol.Member, Team: "search"})
	if _, err := d.CreateToken(t.Context(), service.Process, protocol.TokenRequest{Name: "jose\u0301", Role: protocol.Admin}); !protocol.IsRefusal(err, protocol.Conflict) {
		t.Errorf("the same name, decomposed: %v", err)
	}
	for team, notices := range map[string]int{"search": 0, "serach": 1} {
		token, err := d.CreateToken(t.Context(), service.Process, protocol.TokenRequest{Name: "O’Brien of " + team, Role: protocol.Viewer, Team: team})
		if err != nil || len(token.Notices) != notices || notices > 0 && !strings.Contains(token.Notices[0], `"search"`) {
			t.Errorf("%s: got %q, %v", team, token.Notices, err)
		}
	}
}

func TestABadTokenRequestSaysWhatToChange(t *testing.T) {
	d := newDoor(t)
	for want, request := range map[string]protocol.TokenRequest{
		"like ana.lee":      {Name: "trigger:nightly", Role: protocol.Admin},
		"64 letters":        {Name: strings.Repeat("a", 65), Role: protocol.Admin},
		"digits, spaces":    {Name: "ana\u202e", Role: protocol.Admin},
		"approver or admin": {Name: "ana", Role: "owner", Team: "shop"},
		"--team":            {Name: "ana", Role: protocol.Approver},
		"like web-shop":     {Name: "ana", Role: protocol.Viewer, Team: "shop:runs"},
		"has passed":        {Name: "ana", Role: protocol.Admin, ExpiresAt: time.Now().Add(-time.Hour)},
	} {
		if _, err := d.CreateToken(t.Context(), service.Process, request); !protocol.IsRefusal(err, protocol.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q in it", request, err, want)
		}
	}
}
