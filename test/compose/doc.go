// Package compose brings docker-compose.yml up on a Docker engine of its own,
// with stand-in images made of the programs on this machine. It needs root, and
// runs only with TEST_COMPOSE=1. It runs the product only as an image.
package compose
