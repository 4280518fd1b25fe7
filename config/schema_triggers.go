package config

import (
	"agentfleet/config/form"
	"agentfleet/protocol"
)

func triggersSchema() *form.Schema {
	notify := func() *form.Schema {
		return form.Record("A URL that is told when a batch ends or pauses. A list gives each team its own.", form.Keys{
			"url_env":    form.Text("The name of the variable that holds the URL."),
			"secret_env": form.Text("The name of the variable that holds a secret to sign notifications with."),
			"team":       form.Text("The team whose batches the URL is told of. The default is the batches with no team."),
		}).Needs("url_env")
	}
	return form.Record("What starts work by itself.", form.Keys{
		"triggers": form.Named("Triggers by name.", triggerSchema()),
		"notify":   notify().OrList(notify()),
	})
}

func triggerSchema() *form.Schema {
	return form.Record("A trigger: one cause, and the pipeline or batch that it starts.", causeKeys(), startKeys(), form.Keys{
		"input":     form.Text("Text to send with the event's content."),
		"batch":     savedBatchSchema(),
		"condition": form.Text("A CEL condition over event. Webhooks need one, and schedules take none."),
		"enabled":   form.Flag("false switches the trigger off."),
		"team":      form.Text("The team that owns the work and pays for it."),
	}).NeedsAny(triggerKinds...)
}

func causeKeys() form.Keys {
	signed := form.Keys{"secret_env": form.Text("The name of the variable that holds the signing secret.")}
	return form.Keys{
		"schedule": form.Record("Fires by the clock. A cron expression alone is read in UTC.", form.Keys{
			"cron":     form.Text(`Five fields, such as "30 2 * * MON-FRI", or a name such as "@daily".`),
			"timezone": form.Text("A zone such as Europe/Berlin. The default is UTC."),
		}).Needs("cron").Or("string"),
		"github": form.Record("Fires on GitHub's webhook.", signed).Needs("secret_env"),
		"jira":   form.Record("Fires on Jira's webhook.", signed).Needs("secret_env"),
		"slack": form.Record("Fires on a Slack command.", signed, form.Keys{
			"command":         form.Text("The slash command, such as /scan."),
			"in_channel":      form.Flag("true shows the answer to the whole channel."),
			"response_origin": form.Text("The scheme and host to which answers may go. The default is " + slackOrigin + "."),
		}).Needs("command", "secret_env"),
		"nats": form.Record("Fires on a NATS message.", form.Keys{
			"subject": form.Text("The subject, such as builds.failed. Any word but the first may be a wildcard."),
			"stream":  form.Text("The JetStream stream that holds the subject's messages."),
		}).Needs("subject"),
		"batch_finished": form.Record("Fires when a batch ends.", form.Keys{
			"pipeline": form.Text("The pipeline whose batches fire the trigger."),
		}).Needs("pipeline"),
	}
}

// startKeys are the keys that a single run and a batch share.
func startKeys() form.Keys {
	return form.Keys{
		"pipeline":           form.Text("The pipeline or agent to run."),
		"model":              form.Text("The model of the agents that have no binding."),
		"max_cost_usd":       dollars("The cap for each firing, in US dollars. The default is " + protocol.DefaultCap.Decimal() + "."),
		"comment":            form.Flag("true stages the result as a comment on the ticket."),
		"dry_run":            form.Flag("true calls no model, and costs nothing."),
		"economy":            form.Flag("true buys each call at its provider's half-price tier, which may take up to a day."),
		"include_restricted": form.Flag("true also reads what the tracker shows only to some people."),
	}
}

func savedBatchSchema() *form.Schema {
	filter := func(field string) *form.Schema {
		return form.Texts("Takes only the tickets with this "+field+", or with any in a list.").Or("number", "boolean")
	}
	return form.Record("Starts a batch in place of a single run.", startKeys(), form.Keys{
		"tickets": form.Text("A file, jira:JQL or github:OWNER/REPO."),
		"project": filter("project"), "status": filter("status"), "type": filter("type"), "sprint": filter("sprint"),
		"assignee": filter("assignee"), "label": filter("label"), "key": filter("key"),
		"skip":        form.Text("A CEL condition. The tickets that meet it are skipped."),
		"no_skip":     form.Flag("true turns the pipeline's own skip off."),
		"limit":       form.Count("The most tickets to take.", 1, protocol.MaxBatchTickets),
		"map":         form.Named("Which column holds which field, as FIELD: COLUMN.", form.Text("The column's name.")),
		"changed":     form.Flag("true runs only the tickets that changed since the last scan."),
		"concurrency": form.Count("How many tickets run at once.", 1, protocol.MaxConcurrency),
	}).Needs("pipeline", "tickets")
}
