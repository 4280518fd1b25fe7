package config

import "agentfleet/config/form"

func modelsSchema() *form.Schema {
	return form.Record("Providers, models, and which agent gets which model.", form.Keys{
		"providers": form.Named("Providers by name. anthropic, openai and ollama need no entry.", providerSchema()),
		"models":    form.Named("Models by name. An entry named PROVIDER/ID needs neither provider nor id.", modelSchema()),
		"default":   form.Text("The model of every agent that has no binding: a name from models, or PROVIDER/ID."),
		"bindings":  form.Named("Gives agents their own models, as AGENT: MODEL.", form.Text("A name from models, or PROVIDER/ID.")),
	})
}

func providerSchema() *form.Schema {
	return form.Record("A provider.", form.Keys{
		"kind":                      form.Choice("The API that the provider speaks.", providerKinds()...),
		"base_url":                  form.Text("The API's address. A compatible server's usually ends in /v1."),
		"api_key_env":               form.Text("The name of the worker's variable that holds the key. The key itself never goes in a file."),
		"api_key_command":           form.Texts("A program that prints the key, and its arguments, as a list. A worker runs it again when the key expires or is refused."),
		"api_key_header":            form.Text("The header that carries the bare key, such as x-api-key. The default is a bearer token in Authorization."),
		"headers":                   form.Named("The headers to send with each request.", form.Text("The header's value, in which ${NAME} is a worker's variable.")),
		"use_max_completion_tokens": form.Flag("true for a compatible server that refuses max_tokens."),
	})
}

func modelSchema() *form.Schema {
	return form.Record("A model.", form.Keys{
		"provider":          form.Text("The name of its provider."),
		"id":                form.Text("What the provider calls the model."),
		"max_output_tokens": form.Count(withDefault("The most that one call may write, reasoning included.", defaultOutputTokens), 1, mostOutputTokens),
		"context_tokens":    form.Count("The context window. Tool results are shortened to fit it.", 1, mostTokens),
		"effort":            form.Choice("How much the model reasons. The default is the provider's.", efforts...),
		"economy":           form.Choice("The tier that economy work buys. standard pays the usual price. The default is the provider's discounted tier.", tiers...),
		"price": form.Record("US dollars per million tokens. A model that is not in the built-in table needs it.", priceKeys(), form.Keys{
			"long_prompt": form.Record("The prices of a call with a long prompt.", priceKeys(), form.Keys{
				"above": form.Count("The prompt's tokens above which these prices apply.", 1, mostTokens),
			}).Needs("above", "input", "output"),
		}).Needs("input", "output"),
		"limits": form.Record("Rate limits, which all workers share.", form.Keys{
			"requests_per_minute": form.Count("The most calls in a minute.", 1, mostTokens),
			"tokens_per_minute":   form.Count("The most tokens in a minute.", 1, mostTokens),
			"concurrency":         form.Count("The most calls in flight.", 1, mostTokens),
			"counts_output_limit": form.Flag("true if the provider counts a call's whole output limit against tokens_per_minute."),
		}),
	})
}

func priceKeys() form.Keys {
	return form.Keys{
		"input":       dollars("US dollars per million input tokens."),
		"output":      dollars("US dollars per million output tokens."),
		"cache_read":  dollars("US dollars per million tokens read from the cache. The default is the input price."),
		"cache_write": dollars("US dollars per million tokens written to the cache. The default is 1.25 times the input price."),
	}
}
