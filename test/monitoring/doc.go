// Package monitoring tests what a running gateway says about itself: explain,
// status, the metrics, the query log and the status page.
package monitoring
