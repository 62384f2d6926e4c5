package fixmineprobe

import (
	"math"
	"reflect"
	"runtime/debug"
)

const (
	// How often a statement is watched, and how many of the values that it can reach.
	watchedRuns = 20
	maxWatched  = 2000
)

type watch struct {
	key       int
	variables []interface{}
	before    uint64
}

// Watch starts to watch the variables that the statement at this offset uses, which it takes by their addresses.
func (p *Place) Watch(key int, variables ...interface{}) {
	mutex.Lock()
	defer mutex.Unlock()
	p.watching = nil
	if p.test.watched[key]++; p.test.watched[key] <= watchedRuns && !p.test.acting[key] {
		p.watching = &watch{key, variables, digest(variables)}
	}
}

// Watched notes whether that statement has changed any of them.
func (p *Place) Watched() {
	mutex.Lock()
	defer mutex.Unlock()
	if w := p.watching; w != nil && digest(w.variables) != w.before {
		p.test.acting[w.key] = true
	}
	p.watching = nil
}

// A hash of what some variables hold, nearest first. Another goroutine may be changing that, so a fault is survived,
// and of a map only the size is read: going through one that is being written ends the program.
func digest(variables []interface{}) (sum uint64) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	add := func(number uint64) { sum = (sum ^ number) * 1099511628211 }
	found := []reflect.Value{reflect.ValueOf(variables)}
	known := map[uintptr]bool{}
	for at := 0; at < len(found); at++ {
		value := found[at]
		// An atomic.Value is mostly a cache.
		if !value.IsValid() || isMachinery(value.Type()) || value.Type().String() == "atomic.Value" {
			continue
		}
		switch kind := value.Kind(); {
		case kind == reflect.Bool && value.Bool():
			add(uint64(at))
		case reflect.Int <= kind && kind <= reflect.Int64:
			add(uint64(value.Int()))
		case reflect.Uint <= kind && kind <= reflect.Uintptr:
			add(value.Uint())
		case kind == reflect.Float32 || kind == reflect.Float64:
			add(math.Float64bits(value.Float()))
		case kind == reflect.String:
			for _, each := range cut(value.String()) {
				add(uint64(each))
			}
		case kind == reflect.Map || kind == reflect.Chan:
			add(uint64(value.Len()))
		case kind == reflect.Interface:
			found = append(found, value.Elem())
		case kind == reflect.Ptr && !value.IsNil() && !known[value.Pointer()]:
			known[value.Pointer()] = true
			found = append(found, value.Elem())
		case kind == reflect.Struct:
			for field := 0; field < value.NumField() && len(found) < maxWatched; field++ {
				found = append(found, value.Field(field))
			}
		case kind == reflect.Slice || kind == reflect.Array:
			add(uint64(value.Len()))
			for item := 0; item < value.Len() && len(found) < maxWatched; item++ {
				found = append(found, value.Index(item))
			}
		}
	}
	return sum
}
