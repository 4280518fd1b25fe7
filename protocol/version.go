// Package protocol defines what agentfleet's processes exchange and store: queue messages, stored
// records, and the requests and views of the HTTP API. It imports nothing of ours.
package protocol

// Version is the format of messages and stored records. It rises only when an older reader would misread a record, so
// adding a field does not change it. Format 2 adds discarded turns to transcripts, and suspended and batched jobs. Format 3
// adds runs that are references, and compresses a batch's facts.
const Version = 3
