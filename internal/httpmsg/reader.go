package httpmsg

import (
	"bytes"
	"io"
	"net/http"
	"reflect"
	"strings"
)

var (
	nopCloserType         = reflect.TypeOf(io.NopCloser(nil))
	nopCloserWriterToType = reflect.TypeOf(io.NopCloser(new(strings.Reader)))
)

// UnwrapReader returns the reader inside an [io.NopCloser], which is how
// http.NewRequest wraps one that has no Close. Any other body is returned as it is.
func UnwrapReader(body io.ReadCloser) io.Reader {
	if bodyType := reflect.TypeOf(body); bodyType == nopCloserType || bodyType == nopCloserWriterToType {
		inner, _ := reflect.TypeAssert[io.Reader](reflect.ValueOf(body).Field(0))
		return inner
	}
	return body
}

// GetInMemoryReader returns the reader inside body if it is one of the standard
// library's readers of bytes in memory, and otherwise nil.
func GetInMemoryReader(body io.ReadCloser) io.Reader {
	switch r := UnwrapReader(body); r.(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
		return r
	}
	return nil
}

// IsInMemory reports whether body is known never to block, and to need no closing.
func IsInMemory(body io.ReadCloser) bool {
	return body == http.NoBody || GetInMemoryReader(body) != nil
}
