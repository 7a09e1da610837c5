// Package test holds the end-to-end tests. They run the built binary between
// real clients and real servers, and import nothing of the product.
package test
