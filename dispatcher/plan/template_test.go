package plan

import (
	"reflect"
	"strings"
	"testing"

	"agentfleet/protocol"
)

func partsOf(text string) (template protocol.Template, wellFormed bool) {
	for _, piece := range parseTemplate(text) {
		if piece.err != nil {
			return nil, false
		}
		template = append(template, piece.Part)
	}
	return template, true
}

func TestOnlyTheEscapeChangesLiteralText(t *testing.T) {
	t.Parallel()
	for written, want := range map[string]string{
		"$${input}": "${input}", "$$${input}": "$${input}", "$${$${": "${${", "$$ $ {x} {{y}} $": "$$ $ {x} {{y}} $", "": "",
	} {
		template, _ := partsOf(written)
		if got, isLiteral := literalText(template); !isLiteral || got != want {
			t.Errorf("%q reads as %q (literal: %v), want %q", written, got, isLiteral, want)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{
		"${input}", "a $${b} ${vars.c}$", "${steps.a.output}${steps.a.b.c}", "${ ticket.fields.Story Points }",
		"${", "${${input}}", "${input\n}", "$$${x}", "${steps..}", "${input}$${input}", "${vars.é}\xff",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		template, wellFormed := partsOf(text)
		if !wellFormed {
			return
		}
		var written strings.Builder
		for _, piece := range parseTemplate(text) {
			written.WriteString(piece.written + strings.ReplaceAll(piece.Text, "${", "$${"))
		}
		if written.String() != text {
			t.Fatalf("the pieces of %q add up to %q", text, written.String())
		}
		if again, _ := partsOf(spell(template)); !reflect.DeepEqual(again, template) {
			t.Fatalf("%q is spelled %q, which reads as %+v, not %+v", text, spell(template), again, template)
		}
	})
}
