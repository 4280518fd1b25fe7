package protocol

// FileVersion is a hash of a file's content, or NoFile.
type FileVersion string

// NoFile is the version of a file that does not exist.
const NoFile FileVersion = "none"

// FileVersions maps absolute paths to the version that was last read or written. A write is checked against it, so
// that the write cannot overwrite an edit that its author has not seen.
type FileVersions map[string]FileVersion
