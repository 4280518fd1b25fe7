package main

import (
	"errors"
	"os"
	"os/user"
	"strconv"

	"github.com/spf13/cobra"

	"agentfleet/protocol"
)

// moneyFlag stays nil unless it is given.
type moneyFlag struct{ amount **protocol.Money }

func (moneyFlag) Type() string { return "USD" }

func (f moneyFlag) String() string {
	if *f.amount == nil {
		return ""
	}
	return (*f.amount).Decimal()
}

func (f moneyFlag) Set(text string) error {
	amount, err := protocol.ParseMoney(text)
	*f.amount = &amount
	return err
}

// countFlag refuses zero, which the code behind it would read as "no limit" or "the default".
type countFlag struct{ count *int }

func (countFlag) Type() string     { return "N" }
func (f countFlag) String() string { return strconv.Itoa(*f.count) }

func (f countFlag) Set(text string) (err error) {
	if *f.count, err = strconv.Atoi(text); err != nil || *f.count < 1 {
		return errors.New("it must be a whole number, 1 or more")
	}
	return nil
}

const modelHelp = "`MODEL` for agents without a binding: a name from models.yaml, or PROVIDER/ID"

func addSubmissionFlags(cmd *cobra.Command, submission *protocol.Submission) {
	flags := cmd.Flags()
	flags.StringVar(&submission.Model, "model", "", modelHelp)
	flags.Var(moneyFlag{&submission.MaxCost}, "max-cost", "pause rather than spend more than this (default "+protocol.DefaultCap.Decimal()+")")
	flags.BoolVar(&submission.DryRun, "dry-run", false, "call no model: show the prompts and a range for the cost")
	flags.BoolVar(&submission.Comment, "comment", false, `stage each ticket's result as a comment, for "apply" to post`)
}

// userName is the account's name, or its number where it has none, as in many containers.
func userName() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return "user " + strconv.Itoa(os.Getuid())
}
