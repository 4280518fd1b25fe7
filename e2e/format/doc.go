// Package format holds a store of each released format, as Redis and as the embedded engine wrote it,
// and tests that this release reads all of it and finishes its work.
//
// Run the tests with -write=NAME to add today's format under testdata/NAME. The copy of a released format never changes.
package format
