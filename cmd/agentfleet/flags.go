package main

import (
	"errors"
	"os"
	"os/user"
	"strconv"
	"strings"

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

// shareFlag takes 0.9 or 90%, and stays nil unless it is given.
type shareFlag struct{ share **float64 }

func (shareFlag) Type() string { return "SHARE" }

func (f shareFlag) String() string {
	if *f.share == nil {
		return ""
	}
	return strconv.FormatFloat(**f.share, 'f', -1, 64)
}

func (f shareFlag) Set(text string) error {
	if percent, is := strings.CutSuffix(text, "%"); is {
		// Dividing by 100 could round above the share that was meant, and so fail a score that equals it.
		text = percent + "e-2"
	}
	share, err := strconv.ParseFloat(text, 64)
	if err != nil || !(share >= 0 && share <= 1) {
		return errors.New("it must be from 0 to 1, such as 0.9, or a percentage, such as 90%")
	}
	*f.share = &share
	return nil
}

const modelHelp = "`MODEL` for agents without a binding: a name from models.yaml, or PROVIDER/ID"

func addSubmissionFlags(cmd *cobra.Command, submission *protocol.Submission) {
	flags := cmd.Flags()
	flags.StringVar(&submission.Model, "model", "", modelHelp)
	addSpendingFlags(cmd, &submission.MaxCost, &submission.DryRun, &submission.Economy)
	flags.BoolVar(&submission.Comment, "comment", false, `stage each ticket's result as a comment, for "apply" to post`)
}

func addSpendingFlags(cmd *cobra.Command, maxCost **protocol.Money, dryRun, economy *bool) {
	cmd.Flags().Var(moneyFlag{maxCost}, "max-cost", "pause rather than spend more than this (default "+protocol.DefaultCap.Decimal()+")")
	cmd.Flags().BoolVar(dryRun, "dry-run", false, "call no model: show what would run, and a range for the cost")
	cmd.Flags().BoolVar(economy, "economy", false, "buy each call at its provider's half-price tier, and wait for it: minutes, or up to a day")
}

// userName is the account's name, or its number where it has none, as in many containers.
func userName() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return "user " + strconv.Itoa(os.Getuid())
}
