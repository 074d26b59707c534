package defaulttransport

import (
	"net/http"
	"net/url"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
)

// This test fails when a Go release adds a field that readSettings does not cover.
func TestReadSettings_AnyExportedFieldSet_Differs(t *testing.T) {
	t.Parallel()
	for field := range reflect.TypeFor[http.Transport]().Fields() {
		if !field.IsExported() {
			continue
		}
		transport := new(http.Transport)
		value := reflect.ValueOf(transport).Elem().FieldByIndex(field.Index)
		switch field.Type.Kind() {
		case reflect.Bool:
			value.SetBool(true)
		case reflect.Func:
			value.Set(reflect.MakeFunc(field.Type, nil))
		case reflect.Map:
			value.Set(reflect.MakeMap(field.Type))
		case reflect.Pointer:
			value.Set(reflect.New(field.Type.Elem()))
		default:
			value.SetInt(1)
		}
		if transport.Protocols != nil {
			transport.Protocols.SetHTTP1(true)
		}
		assert.False(t, readSettings(transport) == readSettings(new(http.Transport)), field.Name)
	}
}

func TestReadSettings_AnotherClosureOfSameFunction_Differs(t *testing.T) {
	t.Parallel()
	var snapshots []settings
	for _, host := range []string{"a.test", "b.test"} {
		transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Host: host})}
		snapshots = append(snapshots, readSettings(transport), readSettings(transport))
	}
	assert.True(t, snapshots[0] == snapshots[1])
	assert.False(t, snapshots[1] == snapshots[2])
}
