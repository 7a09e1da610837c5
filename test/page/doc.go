// Package page drives the status page of the built binary in Chromium.
package page
