apiVersion: v2
name: agentfleet
description: Runs LLM agents and pipelines over a sprint's tickets, with dispatchers and workers on Redis and NATS
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [llm, agents, tickets]
