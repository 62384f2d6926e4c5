package fixmineprobe

import (
	"bytes"
	"os"
	"sort"
	"strings"
)

// Output starts to record what an example prints. The function that it returns is deferred, and reports that.
func Output(name string, key int, wanted string, isUnordered bool) func() {
	takeLines()
	reader, writer, err := os.Pipe()
	if err != nil {
		panic(err)
	}
	stdout, printed, ended := os.Stdout, &bytes.Buffer{}, make(chan struct{})
	os.Stdout = writer
	go func() {
		printed.ReadFrom(reader)
		reader.Close()
		close(ended)
	}()
	return func() {
		value := recover()
		writer.Close()
		<-ended
		os.Stdout = stdout
		stdout.Write(printed.Bytes())
		if value == (Unbuilt{}) {
			sendEnding(name, unbuilt)
			return
		}
		text := strings.TrimSpace(printed.String())
		found := report{test: name, key: key}
		if value != nil {
			found.err = panicked(value)
		} else {
			found.value, _ = showValue(text)
			found.held = text == wanted || (isUnordered && sortedLines(text) == sortedLines(wanted))
		}
		for each := range takeLines() {
			found.lines = append(found.lines, each)
		}
		found.send()
	}
}

func sortedLines(text string) string {
	lines := strings.Split(text, "\n")
	sort.Strings(lines)
	return strings.Join(lines, "\n")
}
