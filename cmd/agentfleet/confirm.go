package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

// confirm asks before an action that cannot be undone, unless --yes was given. The action completes "this would".
func (a *app) confirm(ctx context.Context, yes bool, action string) error {
	if yes {
		return nil
	}
	if !canAsk() {
		return fmt.Errorf("this would %s, which cannot be undone; to go on, add --yes", action)
	}
	a.err.Say("This would %s, which cannot be undone. Go on? [y/N]", action)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was changed")
}
