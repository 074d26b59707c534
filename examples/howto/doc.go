// Package howto runs the code of docs/how-to.md. Its tests hold each snippet of that page.
package howto
