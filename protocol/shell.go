package protocol

import "errors"

// ShellTool is the built-in tool that runs a shell command.
const ShellTool = "shell.run"

// CheckShellParams refuses a step that would fill a value into the text of a shell command. The compiler produces no
// such step, but a snapshot that an earlier release stored may have one.
func CheckShellParams(tool string, params *Value) error {
	if tool != ShellTool || params == nil || params.Text == nil && params.Object["command"].Text == nil {
		return nil
	}
	return errors.New("it was not run: an earlier version of agentfleet started this work, and would let a placeholder's " +
		"value run as part of the shell command; start the work again, which passes the value safely")
}
