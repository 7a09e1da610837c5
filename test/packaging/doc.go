// Package packaging tests the ways to get zoneferry without a checkout: the
// archives, and go install. It compiles for four platforms, so it runs only
// with TEST_RELEASE=1. It sees the product only as a binary.
package packaging
