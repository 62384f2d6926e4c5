package fixmineprobe

import (
	"fmt"
	"reflect"
	"sort"
	"strconv"
	"strings"
	"time"
	"unsafe"
)

const (
	maxLength = 2000
	maxDepth  = 6
	unknown   = "a value that cannot be shown"
)

var (
	errorType    = reflect.TypeOf((*error)(nil)).Elem()
	timeType     = reflect.TypeOf(time.Time{})
	durationType = reflect.TypeOf(time.Second)
)

func showValue(value interface{}) (string, string) {
	if _, isError := value.(error); isError {
		return showError(value)
	}
	return asCode(reflect.ValueOf(value)), ""
}

func showError(value interface{}) (string, string) {
	held := reflect.ValueOf(value)
	if value == nil || (held.Kind() == reflect.Ptr && held.IsNil()) {
		return "no error", ""
	}
	if err, isError := value.(error); isError {
		// fmt survives an Error method that panics.
		return cut("the error " + strconv.Quote(fmt.Sprint(err))), ""
	}
	return asCode(held), ""
}

func showPanic(value interface{}) (string, string) {
	if value == nil {
		return "no panic", ""
	}
	return "", panicked(value)
}

func panicked(value interface{}) string { return cut("panic: " + fmt.Sprint(value)) }

// A value on one line, as Go would have it. Of its own methods only Error is called.
func asCode(value reflect.Value) (code string) {
	defer func() {
		if recover() != nil {
			code = unknown
		}
	}()
	w := writer{}
	w.write(value, 0, false)
	return cut(w.String())
}

// An input keeps the name of its type, as the test may call its methods.
func asInput(value reflect.Value) string {
	isPlain := value.Kind() == reflect.String || (reflect.Bool <= value.Kind() && value.Kind() <= reflect.Complex128)
	if isPlain && value.Type().PkgPath() != "" && value.Type() != durationType && !value.Type().Implements(errorType) {
		return value.Type().String() + "(" + asCode(value) + ")"
	}
	return asCode(value)
}

func cut(text string) string {
	if len(text) > maxLength {
		return text[:maxLength] + "…"
	}
	return text
}

type writer struct{ strings.Builder }

// With isImplied, the type is known from the list or map around the value.
func (w *writer) write(value reflect.Value, depth int, isImplied bool) {
	switch {
	case w.Len() > maxLength:
	case !value.IsValid() || isNil(value):
		w.WriteString("nil")
	case depth > maxDepth:
		w.WriteString("…")
	case value.Kind() == reflect.Interface && !value.Elem().Type().Implements(errorType):
		w.write(opened(value).Elem(), depth, false)
	case value.Type().Implements(errorType) && opened(value).CanInterface():
		fmt.Fprintf(w, "errors.New(%q)", fmt.Sprint(opened(value).Interface()))
	case value.Type() == timeType && opened(value).CanInterface():
		fmt.Fprintf(w, "%#v", opened(value).Interface())
	case value.Type() == durationType:
		w.duration(time.Duration(value.Int()))
	default:
		w.byKind(opened(value), depth, isImplied)
	}
}

func (w *writer) byKind(value reflect.Value, depth int, isImplied bool) {
	switch kind := value.Kind(); {
	case kind == reflect.String:
		w.WriteString(strconv.Quote(cut(value.String())))
	case kind == reflect.Bool:
		fmt.Fprint(w, value.Bool())
	case kind <= reflect.Int64:
		fmt.Fprint(w, value.Int())
	case kind <= reflect.Uintptr:
		fmt.Fprint(w, value.Uint())
	case kind <= reflect.Float64:
		w.WriteString(strconv.FormatFloat(value.Float(), 'g', -1, value.Type().Bits()))
	case kind <= reflect.Complex128:
		fmt.Fprint(w, value.Complex())
	case kind == reflect.Interface:
		w.write(value.Elem(), depth, false)
	case kind == reflect.Ptr:
		if value.Elem().Kind() != reflect.Struct {
			w.WriteString("a pointer to ")
		} else if !isImplied {
			w.WriteString("&")
		}
		w.write(value.Elem(), depth+1, isImplied)
	case kind == reflect.Slice && value.Type().Elem().Kind() == reflect.Uint8:
		fmt.Fprintf(w, "%s(%q)", typeName(value.Type()), cut(string(value.Bytes())))
	case kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map || kind == reflect.Struct:
		if !isImplied {
			w.WriteString(typeName(value.Type()))
		}
		w.WriteString("{" + strings.Join(items(value, depth+1), ", ") + "}")
	default:
		w.WriteString("a value of the type " + value.Type().String())
	}
}

// No more of them are written than can be shown. A struct's fields are left out if they are zero.
func items(value reflect.Value, depth int) (found []string) {
	size := 0
	written := func(item reflect.Value) string {
		w := writer{}
		w.write(item, depth, value.Kind() != reflect.Struct)
		size += w.Len() + 2
		return w.String()
	}
	switch value.Kind() {
	case reflect.Struct:
		for at := 0; at < value.NumField() && size <= maxLength; at++ {
			if field := addressable(value).Field(at); !field.IsZero() && !isMachinery(field.Type()) {
				found = append(found, value.Type().Field(at).Name+": "+written(field))
			}
		}
	case reflect.Map:
		keys := value.MapKeys()
		sort.Slice(keys, func(a, b int) bool { return fmt.Sprint(keys[a]) < fmt.Sprint(keys[b]) })
		for at := 0; at < len(keys) && size <= maxLength; at++ {
			found = append(found, written(keys[at])+": "+written(value.MapIndex(keys[at])))
		}
	default:
		for at := 0; at < value.Len() && size <= maxLength; at++ {
			found = append(found, written(value.Index(at)))
		}
	}
	return found
}

func (w *writer) duration(span time.Duration) {
	names := []string{"Hour", "Minute", "Second", "Millisecond", "Microsecond", "Nanosecond"}
	for at, unit := range []time.Duration{time.Hour, time.Minute, time.Second, time.Millisecond, time.Microsecond, 1} {
		if span != 0 && span%unit == 0 {
			fmt.Fprintf(w, "%d * time.%s", span/unit, names[at])
			return
		}
	}
	w.WriteString("0")
}

func typeName(of reflect.Type) string {
	return strings.NewReplacer("[]uint8", "[]byte", "interface {}", "any").Replace(of.String())
}

func isNil(value reflect.Value) bool {
	switch value.Kind() {
	case reflect.Ptr, reflect.Map, reflect.Slice, reflect.Func, reflect.Chan, reflect.Interface:
		return value.IsNil()
	}
	return false
}

// Locks, pools and the test itself change all the time, and are no part of a result.
func isMachinery(of reflect.Type) bool {
	if of.Kind() == reflect.Ptr {
		of = of.Elem()
	}
	return of.PkgPath() == "sync" || of.PkgPath() == "testing"
}

// The same value, which can be read though its field is not exported.
func opened(value reflect.Value) reflect.Value {
	if value.CanInterface() || !value.CanAddr() {
		return value
	}
	return reflect.NewAt(value.Type(), unsafe.Pointer(value.UnsafeAddr())).Elem()
}

func addressable(value reflect.Value) reflect.Value {
	if value.CanAddr() || !value.CanInterface() {
		return value
	}
	duplicate := reflect.New(value.Type()).Elem()
	duplicate.Set(value)
	return duplicate
}
