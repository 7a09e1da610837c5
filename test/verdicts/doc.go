// Package verdicts tests the verdicts of explain and the list of services, with
// real faults in real Consuls, from both sides of a link.
package verdicts
