// Package fleet tests what dispatchers and workers do together. They run in the test's process, on
// real Redis and NATS, against a loopback provider.
package fleet
