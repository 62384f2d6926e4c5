// Package fixmineprobe reports each assertion of an instrumented test file: its subject's value, and whether it held.
//
// It is compiled as a part of the module under test, so it uses no feature that an old go.mod would forbid, and no
// package that "testing" does not import.
package fixmineprobe

import (
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"unsafe"
)

// For each assertion of a test: how many evaluations are reported, and how many more if they fail.
const (
	first        = 1000
	moreFailures = 50
)

// Claim is one assertion, as the instrumented code describes it.
type Claim struct {
	Key                    int
	Applies, FailsIf       bool
	IsSetUp, IsNeededBelow bool
}

// Place is one run of a test, of a subtest or of a turn of a table.
type Place struct {
	t        testing.TB
	test     *test
	recovers bool
	// The same for one row in every run, whichever rows were cut short before it.
	number    int64
	variables map[string]string
	// The traced lines that have run here and have not been reported.
	lines    map[line]bool
	lastLoop int
	subjects map[int]subject
	reached  map[int]report
	watching *watch
}

// What the places of one test or subtest share.
type test struct {
	name     string
	repeats  map[[2]int64]int64
	reported map[int]int
	// What the subtests of a top-level test share, too.
	watched map[int]int
	acting  map[int]bool
}

type subject struct {
	value interface{}
	show  func(interface{}) (value, err string)
}

// The value of a panic that ends a place whose set-up has failed.
type leave struct{}

// Unbuilt is the value of a panic that stands for the body of a test that does not compile.
type Unbuilt struct{}

// Guards all places: a test may assert in several goroutines.
var mutex sync.Mutex

// Enter starts a top-level test. With recovers, the test stops its own panics.
func Enter(tester interface{}, recovers bool) *Place {
	takeLines()
	return (&Place{test: &test{watched: map[int]int{}, acting: map[int]bool{}}}).Enter(tester, recovers)
}

// Enter starts a subtest.
func (p *Place) Enter(tester interface{}, recovers bool) *Place {
	inner := p.below(0)
	inner.t, inner.recovers, inner.number = testerOf(tester), recovers, 0
	inner.test = &test{"", map[[2]int64]int64{}, map[int]int{}, p.test.watched, p.test.acting}
	if inner.t != nil {
		inner.test.name = inner.t.Name()
	}
	return inner
}

// Turn starts one row of a table. Parts has the code of each input and the field that it is. Cells has a row's key,
// an input, and its code in that row. Both are lists with a zero byte between items.
func (p *Place) Turn(loop int, key, row interface{}, parts, cells string) *Place {
	inner := p.below(loop)
	name := rowName(key)
	inner.number = (p.number*1000003 + rowNumber(name)) % (1 << 32)
	written := cellsOf(cells)
	for listed := strings.Split(parts, "\x00"); len(listed) > 1; listed = listed[2:] {
		code, ok := written[[2]string{name, listed[0]}]
		if !ok {
			code = partOf(key, row, listed[1])
		}
		inner.variables[listed[0]] = code
	}
	return inner
}

// Given notes an argument of a fuzz target.
func (p *Place) Given(name string, value interface{}) {
	p.variables[name] = asInput(reflect.ValueOf(value))
}

func (p *Place) below(loop int) *Place {
	mutex.Lock()
	defer mutex.Unlock()
	// What ran since the loop's last turn was that turn's. Anything else prepared for this one.
	if ran := takeLines(); loop == 0 || loop != p.lastLoop {
		p.note(ran)
	}
	p.lastLoop = loop
	inner := &Place{t: p.t, test: p.test, recovers: p.recovers, number: p.number, variables: map[string]string{}}
	inner.subjects, inner.reached = map[int]subject{}, map[int]report{}
	for name, code := range p.variables {
		inner.variables[name] = code
	}
	inner.note(p.lines)
	return inner
}

func (p *Place) note(ran map[line]bool) {
	if p.lines == nil {
		p.lines = map[line]bool{}
	}
	for each := range ran {
		p.lines[each] = true
	}
}

// End is deferred. A panic fails the test, and spares the program.
func (p *Place) End() {
	takeLines()
	switch value := recover(); {
	case value == nil || value == (leave{}):
	case value == (Unbuilt{}) && p.t != nil:
		sendEnding(p.test.name, unbuilt)
		p.t.SkipNow()
	case p.recovers || p.t == nil:
		panic(value)
	default:
		sendEnding(p.test.name, panicked(value))
		p.t.Fail()
	}
}

// Value notes the subject of the assertion at this offset.
func (p *Place) Value(at int, value interface{}) { p.saw(at, subject{value, showValue}) }

// Error notes a subject that is an error or nil.
func (p *Place) Error(at int, value interface{}) { p.saw(at, subject{value, showError}) }

// Panic notes a subject that is the result of recover.
func (p *Place) Panic(at int, value interface{}) { p.saw(at, subject{value, showPanic}) }

func (p *Place) saw(at int, seen subject) {
	mutex.Lock()
	defer mutex.Unlock()
	p.subjects[at] = seen
}

// Check evaluates a condition that leads to a failure.
func (p *Place) Check(at int, claims []Claim, condition func() bool) (result bool) {
	value := p.attempt(func() { result = condition() })
	if value != nil {
		result = claims[0].FailsIf
	}
	p.conclude(at, claims, value, func(claim Claim) bool { return result != claim.FailsIf })
	return result
}

// Do makes a call that may fail the test, and returns whether it did not. The test is left as it was before.
func (p *Place) Do(at int, tester interface{}, claims []Claim, call func()) bool {
	t := testerOf(tester)
	if t == nil {
		t = p.t
	}
	flags := flagsOf(t)
	before := make([]bool, len(flags))
	for number, flag := range flags {
		before[number] = *flag
	}
	if len(flags) > 0 {
		*flags[0] = false
	}
	// t.Fatal ends the goroutine that calls it.
	var value interface{}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer func() { value = recover() }()
		call()
	}()
	<-ended
	if t != nil && t.Skipped() {
		runtime.Goexit()
	}
	held := t == nil || !t.Failed()
	for number, flag := range flags {
		if !held || before[number] {
			*flag = before[number]
		}
	}
	if value != nil && p.recovers {
		panic(value)
	}
	p.conclude(at, claims, value, func(Claim) bool { return held })
	return held && value == nil
}

// Subtest wraps the function of a subtest that is written elsewhere.
func (p *Place) Subtest(key int, body func(*testing.T)) func(*testing.T) {
	return func(t *testing.T) {
		inner := p.Enter(t, false)
		defer inner.End()
		inner.Do(key, t, []Claim{{Key: key, Applies: true}}, func() { body(t) })
	}
}

// Reached notes a statement that may lead to a failure. That holds until Failed says otherwise.
func (p *Place) Reached(key int) {
	if found, ok := p.report(Claim{Key: key, IsSetUp: true}, true); ok {
		mutex.Lock()
		p.reached[key] = found
		mutex.Unlock()
		found.send()
	}
}

// Failed notes that the statement did lead to it.
func (p *Place) Failed(key int) {
	mutex.Lock()
	found, ok := p.reached[key]
	mutex.Unlock()
	if ok {
		found.held = false
		found.send()
	}
}

func (p *Place) attempt(work func()) (value interface{}) {
	if !p.recovers {
		defer func() { value = recover() }()
	}
	work()
	return nil
}

func (p *Place) conclude(at int, claims []Claim, panicValue interface{}, holds func(Claim) bool) {
	p.Watched()
	mutex.Lock()
	seen, hasSubject := p.subjects[at]
	delete(p.subjects, at)
	mutex.Unlock()
	leaves := false
	for _, claim := range claims {
		if !claim.Applies {
			continue
		}
		held := panicValue == nil && holds(claim)
		leaves = leaves || (claim.IsNeededBelow && !held)
		if found, ok := p.report(claim, held); ok {
			if hasSubject {
				found.value, found.err = seen.show(seen.value)
			} else if panicValue != nil {
				found.err = panicked(panicValue)
			}
			found.send()
		}
	}
	if leaves {
		panic(leave{})
	}
}

// The report of one more evaluation, unless there have been too many.
func (p *Place) report(claim Claim, held bool) (report, bool) {
	mutex.Lock()
	defer mutex.Unlock()
	turn := [2]int64{int64(claim.Key), p.number}
	found := report{test: p.test.name, key: claim.Key, held: held, variables: p.variables}
	found.number = p.number + p.test.repeats[turn]<<32
	p.test.repeats[turn]++
	if count := p.test.reported[claim.Key]; count >= first && (held || count >= first+moreFailures) {
		return found, false
	}
	p.test.reported[claim.Key]++
	p.note(takeLines())
	for each := range p.lines {
		found.lines = append(found.lines, each)
	}
	// The lines of a step that is only checked for an error lead up to the next assertion too.
	if !claim.IsSetUp {
		p.lines = nil
	}
	for key := range p.test.acting {
		found.acting = append(found.acting, key)
	}
	return found, true
}

func testerOf(value interface{}) testing.TB {
	if suite, ok := value.(interface{ T() *testing.T }); ok {
		return suite.T()
	}
	t, _ := value.(testing.TB)
	return t
}

// What a failure sets: whether the test has failed, whether it has ended, and whether each test above it has failed.
// The testing package has no way to take a failure back.
func flagsOf(t testing.TB) (flags []*bool) {
	names := []string{"failed", "finished"}
	for at := reflect.ValueOf(t); at.Kind() == reflect.Ptr && !at.IsNil(); at = at.Elem().FieldByName("parent") {
		if at.Elem().Kind() != reflect.Struct {
			break
		}
		for _, name := range names {
			if flag := at.Elem().FieldByName(name); flag.Kind() == reflect.Bool {
				flags = append(flags, (*bool)(unsafe.Pointer(flag.UnsafeAddr())))
			}
		}
		names = names[:1]
	}
	return flags
}
