// Package docs keeps the README and the docs in step with the product.
package docs
