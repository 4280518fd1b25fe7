package condition

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// Vars lists the entries of vars that the condition reads by name. It leaves out entries that the condition tests with
// has() or in, because those are expected to be missing sometimes.
func (c *Condition[T]) Vars() []string {
	var read, guarded []string
	ast.PreOrderVisit(c.expr, ast.NewExprVisitor(func(e ast.Expr) {
		switch kind := e.Kind(); {
		case kind == ast.SelectKind && e.AsSelect().Operand().AsIdent() == "vars":
			if read = append(read, e.AsSelect().FieldName()); e.AsSelect().IsTestOnly() {
				guarded = append(guarded, e.AsSelect().FieldName())
			}
		case kind == ast.CallKind && e.AsCall().FunctionName() == operators.Index:
			read = appendEntry(read, e.AsCall().Args()[0], e.AsCall().Args()[1])
		case kind == ast.CallKind && e.AsCall().FunctionName() == operators.In:
			guarded = appendEntry(guarded, e.AsCall().Args()[1], e.AsCall().Args()[0])
		}
	}))
	slices.Sort(read)
	return slices.DeleteFunc(slices.Compact(read), func(name string) bool { return slices.Contains(guarded, name) })
}

func appendEntry(names []string, container, key ast.Expr) []string {
	if container.AsIdent() == "vars" && key.Kind() == ast.LiteralKind {
		if name, ok := key.AsLiteral().Value().(string); ok {
			return append(names, name)
		}
	}
	return names
}

// ReadsChanges reports whether the condition needs results that were compared with their previous ones.
func (c *Condition[T]) ReadsChanges() (reads bool) {
	ast.PreOrderVisit(c.expr, ast.NewExprVisitor(func(e ast.Expr) { reads = reads || e.AsIdent() == "changes" }))
	return reads
}
