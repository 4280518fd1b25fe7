// Package protocol defines what agentfleet's processes exchange and store: queue messages, stored
// records, and the requests and views of the HTTP API. It imports nothing of ours.
package protocol

// Version is the format of messages and stored records. Adding a field leaves it as it is; it rises
// only when an older reader would misread a record.
const Version = 1
