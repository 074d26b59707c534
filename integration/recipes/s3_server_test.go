package recipes_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	region      = "test-1"
	sdkAttempts = retry.DefaultMaxAttempts
)

var fakeCredentials = aws.Credentials{AccessKeyID: "fake", SecretAccessKey: "fake"}

// s3Client is built from explicit options, since the default configuration
// loader may look for credentials on the network.
func s3Client(s *server, opts ...func(*s3.Options)) *s3.Client {
	return s3.New(s3.Options{
		Region:       region,
		BaseEndpoint: &s.URL,
		UsePathStyle: true,
		Credentials:  aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return fakeCredentials, nil }),
		Retryer: retry.NewStandard(func(o *retry.StandardOptions) {
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return time.Millisecond, nil })
		}),
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenSupported,
	}, opts...)
}

func s3Error(status int, code string) http.HandlerFunc {
	return reply(status, "<Error><Code>"+code+"</Code></Error>", "Content-Type: application/xml")
}

var signedHeaders = regexp.MustCompile(`SignedHeaders=([^,]*)`)

// signed refuses a request whose signature does not match, as S3 does.
func signed(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		again, _ := http.NewRequest(r.Method, "http://"+r.Host+r.RequestURI, nil)
		again.ContentLength = r.ContentLength
		for name := range strings.SplitSeq(signedHeaders.FindStringSubmatch(r.Header.Get("Authorization"))[1], ";") {
			for _, value := range r.Header.Values(name) {
				again.Header.Add(name, value)
			}
		}
		at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
		err := v4.NewSigner().SignHTTP(r.Context(), fakeCredentials, again, r.Header.Get("X-Amz-Content-Sha256"), "s3", region, at)
		if err != nil || again.Header.Get("Authorization") != r.Header.Get("Authorization") {
			s3Error(403, "SignatureDoesNotMatch")(w, r)
			return
		}
		next(w, r)
	}
}

// object ignores If-Range, so that only the client's own checks can tell that
// an object has changed.
func object(etag string, content []byte) http.HandlerFunc {
	return signed(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("If-Range")
		w.Header().Set("ETag", `"`+etag+`"`)
		if r.Header.Get("Range") == "" {
			sum := binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(content))
			w.Header().Set("X-Amz-Checksum-Crc32", base64.StdEncoding.EncodeToString(sum))
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	})
}

func newRandomBytes(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return content
}
