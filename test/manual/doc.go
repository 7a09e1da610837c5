// Package manual keeps the README and the docs in step with the product.
package manual
