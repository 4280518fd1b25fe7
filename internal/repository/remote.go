// Package repository gives runs their checkouts of git resources, and pushes the changes that people apply.
//
// Nothing on a worker's disk counts: a checkout is the base commit and the patch in the store, and a Cache only saves
// fetching and installing again. Git makes and applies every patch, and each result is compared with the stored tree's id.
package repository

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/tool/builtin/git"
	"agentfleet/internal/tool/process"
	"agentfleet/protocol"
)

// askTimeout bounds a question about a remote's branches, for which a person may be waiting.
const askTimeout = 30 * time.Second

// networkVariables say how this machine reaches other machines.
var networkVariables = []string{
	"HTTPS_PROXY", "https_proxy", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy",
	"GIT_SSL_CAINFO", "SSL_CERT_FILE", "SSL_CERT_DIR", "SSH_AUTH_SOCK", "GIT_SSH_COMMAND",
}

// ErrRefused is wrapped by the error for credentials that a remote does not take.
var ErrRefused = errors.New("it refuses access")

// refusals are git's words for that.
var refusals = []string{"could not read Username", "Authentication failed", "returned error: 403"}

var objectID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// Remote is a repository, with the token that reaches it.
type Remote struct {
	*protocol.Git
	// Token is empty if git is to use the credentials of the user who runs agentfleet.
	Token string
}

// NewRemote reads a repository's token.
func NewRemote(source *protocol.Git, getenv func(string) string) (Remote, error) {
	if source.TokenEnv == "" {
		return Remote{Git: source}, nil
	}
	return Remote{source, strings.TrimSpace(getenv(source.TokenEnv))}, config.CheckVariables([]string{source.TokenEnv}, getenv)
}

// IsLocal reports whether the repository is a folder on this machine.
func (r Remote) IsLocal() bool { return filepath.IsAbs(r.Remote) }

// run runs a command that contacts the remote. No other function is given the token, and no error has it.
func (r Remote) run(ctx context.Context, c git.Command) (string, error) {
	c.Env = append(process.Environment(os.Getenv, networkVariables...), "GIT_ALLOW_PROTOCOL=file:git:http:https:ssh")
	c.Settings = []git.Setting{
		{Key: "core.hooksPath", Value: os.DevNull},
		{Key: "gc.auto", Value: "0"},
		{Key: "maintenance.auto", Value: "false"},
		{Key: "http.lowSpeedLimit", Value: "1"},
		{Key: "http.lowSpeedTime", Value: "30"},
	}
	hide := strings.NewReplacer()
	if r.Token != "" && strings.HasPrefix(r.Remote, "http") {
		// Each forge takes a token as the password, whatever the user's name.
		basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + r.Token))
		hide = strings.NewReplacer(basic, "[redacted]", r.Token, "[redacted]")
		c.Settings = append(c.Settings, git.Setting{Key: "http." + r.Remote + ".extraHeader", Value: "Authorization: Basic " + basic},
			git.Setting{Key: "credential.helper"}, git.Setting{Key: "core.askPass"}, git.Setting{Key: "http.followRedirects", Value: "false"})
	}
	output, _, err := c.Run(ctx)
	if err == nil || ctx.Err() != nil {
		return output, cmp.Or(context.Cause(ctx), err)
	}
	message := sanitize.Line(hide.Replace(err.Error()), 600)
	refused := slices.ContainsFunc(refusals, func(sign string) bool { return strings.Contains(message, sign) })
	switch {
	case !refused:
		return "", errors.New(message)
	case r.Token == "":
		return "", fmt.Errorf("%w; put a token in a variable, and name that with token_env", ErrRefused)
	case c.Args[0] == "push":
		return "", fmt.Errorf("%w; check that the token in %s may write to it", ErrRefused, r.TokenEnv)
	}
	return "", fmt.Errorf("%w; check the token in %s", ErrRefused, r.TokenEnv)
}

// refs gives the ids of the remote's refs that match, by name. A symbolic ref's target is under "ref: NAME".
func (r Remote) refs(ctx context.Context, names ...string) (map[string]string, error) {
	listing, err := r.run(ctx, git.Command{GitDir: os.DevNull, Args: slices.Concat([]string{"ls-remote", "--symref", "--", r.Remote}, names), Timeout: askTimeout})
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", r.Remote, err)
	}
	refs := map[string]string{}
	for line := range strings.Lines(listing) {
		value, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if target, symbolic := strings.CutPrefix(value, "ref: "); symbolic {
			refs["ref: "+name] = target
		} else if objectID.MatchString(value) {
			refs[name] = value
		}
	}
	return refs, nil
}

const branches = "refs/heads/"

// Pin finds the commit that the resource's ref names now.
func (r Remote) Pin(ctx context.Context) (protocol.Base, error) {
	if objectID.MatchString(r.Ref) {
		return protocol.Base{Commit: r.Ref}, nil
	}
	branch, tag := branches+strings.TrimPrefix(r.Ref, branches), "refs/tags/"+strings.TrimPrefix(r.Ref, "refs/tags/")
	refs, err := r.refs(ctx, "HEAD", branch, tag, tag+"^{}")
	switch isHead := r.Ref == "" || r.Ref == "HEAD"; {
	case err != nil:
		return protocol.Base{}, err
	case isHead && refs["HEAD"] == "":
		return protocol.Base{}, fmt.Errorf("%s shows no default branch; name a branch with ref, or check that it has a commit and that no sign-in page is in the way", r.Remote)
	case isHead:
		return protocol.Base{Commit: refs["HEAD"], Branch: strings.TrimPrefix(refs["ref: HEAD"], branches)}, nil
	case refs[branch] != "":
		return protocol.Base{Commit: refs[branch], Branch: strings.TrimPrefix(branch, branches)}, nil
	case refs[tag] != "":
		return protocol.Base{Commit: cmp.Or(refs[tag+"^{}"], refs[tag])}, nil
	}
	return protocol.Base{}, fmt.Errorf("%s has no branch or tag %q; correct ref, or leave it out for the default branch", r.Remote, r.Ref)
}

// Head gives the commit of one of the remote's branches, which is empty if there is no such branch.
func (r Remote) Head(ctx context.Context, branch string) (string, error) {
	refs, err := r.refs(ctx, branches+branch, branches+cmp.Or(r.Base.Branch, "*"), "HEAD")
	// Git takes any web page for the listing of an empty repository.
	if err == nil && len(refs) == 0 {
		err = fmt.Errorf("%s shows no branch at all; check that no sign-in page is in the way", r.Remote)
	}
	return refs[branches+branch], err
}
