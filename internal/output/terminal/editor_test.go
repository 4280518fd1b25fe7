package terminal

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAPasteStaysOneMessageAndCtrlCDoesNotEndTheInput(t *testing.T) {
	typed := "a\x03" + pasteStart + "é\r\nb\nc\r" + pasteEnd + "d\r"
	want := "a\x07" + pasteStart + "é␤b␤c␤" + pasteEnd + "d\r"
	for _, source := range []io.Reader{strings.NewReader(typed), iotest.OneByteReader(strings.NewReader(typed))} {
		if got, err := io.ReadAll(&keyFilter{source: source}); string(got) != want || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}
