package fixmineprobe

import (
	"fmt"
	"os"
	"sort"
	"strings"
	"sync"
)

// The file that the driver reads, with one JSON object a line. It is opened now, since a test may clear the environment.
var reports, _ = os.OpenFile(os.Getenv("FIXMINE_PROBE"), os.O_WRONLY|os.O_APPEND, 0)

type report struct {
	test       string
	key        int
	number     int64
	held       bool
	value, err string
	variables  map[string]string
	acting     []int
	lines      []line
}

func (r report) send() {
	var variables, lines []string
	for name, code := range r.variables {
		variables = append(variables, quote(name)+": "+quote(code))
	}
	for _, each := range r.lines {
		lines = append(lines, fmt.Sprintf("[%s, %d]", quote(each.path), each.number))
	}
	sort.Strings(variables)
	sort.Strings(lines)
	sort.Ints(r.acting)
	value := "null"
	if r.value != "" {
		value = quote(r.value)
	}
	send(fmt.Sprintf(
		`{"test": %s, "key": %d, "number": %d, "held": %t, "value": %s, "error": %s, `+
			`"variables": {%s}, "acting": %s, "lines": [%s]}`,
		quote(r.test), r.key, r.number, r.held, value, quote(r.err),
		strings.Join(variables, ", "), strings.Replace(fmt.Sprint(r.acting), " ", ", ", -1), strings.Join(lines, ", "),
	))
}

const unbuilt = "does not compile"

// What has ended a test before its end.
func sendEnding(test, cause string) {
	send(fmt.Sprintf(`{"test": %s, "ending": %s}`, quote(test), quote(cause)))
}

func send(object string) { reports.WriteString(object + "\n") }

// A string of JSON.
func quote(text string) string {
	var quoted strings.Builder
	for _, each := range text {
		if each < ' ' || each == '"' || each == '\\' {
			fmt.Fprintf(&quoted, `\u%04x`, each)
		} else {
			quoted.WriteRune(each)
		}
	}
	return `"` + quoted.String() + `"`
}

type line struct {
	path   string
	number int
}

// A block of Go's coverage, with those of its lines that are traced.
type block struct {
	counter *uint32
	lines   []line
}

var (
	blocks      []block
	blocksMutex sync.Mutex
)

// Trace takes the counters and positions that `go tool cover` has added to a file.
func Trace(path string, counters, positions []uint32, wanted ...int) {
	for at := range counters {
		found := block{counter: &counters[at]}
		for _, number := range wanted {
			if int(positions[3*at]) <= number && number <= int(positions[3*at+1]) {
				found.lines = append(found.lines, line{path, number})
			}
		}
		if found.lines != nil {
			blocks = append(blocks, found)
		}
	}
}

// The traced lines that have run since the last call.
func takeLines() map[line]bool {
	blocksMutex.Lock()
	defer blocksMutex.Unlock()
	ran := map[line]bool{}
	for _, each := range blocks {
		if *each.counter != 0 {
			*each.counter = 0
			for _, own := range each.lines {
				ran[own] = true
			}
		}
	}
	return ran
}
