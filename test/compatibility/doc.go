// Package compatibility is the release guard. It checks that what users of the
// released commit rely on still works in this tree. Each expectation is read
// from the released tree or binary, so there is no list to keep up to date.
// It imports rig and sample, and none of the product's logic.
package compatibility
