package readahead

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"strings"
)

var errUnknownEncoding = errors.New("retryhttp: unsupported Content-Encoding")

// getContentEncoding returns the Content-Encoding in lower case, or "" for identity.
func getContentEncoding(header http.Header) string {
	encoding := strings.ToLower(strings.TrimSpace(strings.Join(header["Content-Encoding"], ",")))
	if encoding == "identity" {
		return ""
	}
	return encoding
}

// newDecoder returns a reader of the decoded bytes of encoded. If encoding is not
// supported or the stream's header is invalid, the first Read returns the error.
func newDecoder(encoding string, encoded io.Reader) io.Reader {
	decoder, err := openDecoder(encoding, encoded)
	if err != nil {
		return errorReader{err}
	}
	return decoder
}

func openDecoder(encoding string, encoded io.Reader) (io.Reader, error) {
	switch encoding {
	case "gzip", "x-gzip":
		return gzip.NewReader(encoded)
	case "deflate":
		// RFC 9110 specifies the zlib format, but some servers send raw deflate.
		buffered := bufio.NewReader(encoded)
		header, err := buffered.Peek(2)
		if len(header) == 0 {
			return nil, err
		}
		if isZlibHeader(header) {
			return zlib.NewReader(buffered)
		}
		return flate.NewReader(buffered), nil
	default:
		return nil, errUnknownEncoding
	}
}

// isZlibHeader checks the compression method and the check bits of RFC 1950, section 2.2.
func isZlibHeader(header []byte) bool {
	return len(header) == 2 && header[0]&0x0f == 8 && (int(header[0])<<8|int(header[1]))%31 == 0
}

// isDecodingError reports whether a decoder failed for another reason than a limit
// of the peek.
func isDecodingError(err error) bool { return err != nil && err != errPeekLimit }

type errorReader struct{ err error }

func (r errorReader) Read([]byte) (int, error) { return 0, r.err }
