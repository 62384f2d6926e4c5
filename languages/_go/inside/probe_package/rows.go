package fixmineprobe

import (
	"reflect"
	"strconv"
	"strings"
	"sync"
)

// The cells of each table, by the text that lists them.
var tables sync.Map

func cellsOf(text string) map[[2]string]string {
	if found, ok := tables.Load(text); ok {
		return found.(map[[2]string]string)
	}
	cells := map[[2]string]string{}
	for listed := strings.Split(text, "\x00"); len(listed) > 2; listed = listed[3:] {
		cells[[2]string{listed[0], listed[1]}] = listed[2]
	}
	tables.Store(text, cells)
	return cells
}

// A row's index or key, as the list of cells has it.
func rowName(key interface{}) string {
	if value := reflect.ValueOf(key); value.Kind() == reflect.String {
		return value.String()
	}
	return asCode(reflect.ValueOf(key))
}

// A map's rows come in another order in each run, so they are numbered by their keys.
func rowNumber(name string) (number int64) {
	if index, err := strconv.ParseUint(name, 10, 31); err == nil {
		return int64(index)
	}
	for _, each := range name {
		number = (number*16777619 + int64(each)) % (1<<31 - 1)
	}
	return number
}

// An input that the table does not spell out. The part is a path of fields, "#" for the key, or empty for the row.
func partOf(key, row interface{}, part string) (code string) {
	defer func() {
		if recover() != nil {
			code = unknown
		}
	}()
	if part == "#" {
		return asInput(reflect.ValueOf(key))
	}
	value := reflect.ValueOf(row)
	for _, name := range strings.FieldsFunc(part, func(each rune) bool { return each == '.' }) {
		value = addressable(reflect.Indirect(value)).FieldByName(name)
	}
	if value.IsValid() || part == "" {
		return asInput(value)
	}
	return unknown
}
