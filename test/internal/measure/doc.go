// Package measure holds what the benchmarks share: an open-loop load, a
// process's usage, and Markdown tables. Only its tests import anything of ours.
package measure
