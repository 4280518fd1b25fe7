package condition

import (
	"maps"
	"reflect"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
)

// fieldTypes declares the fields of a record, or the variables of an expression.
type fieldTypes map[string]*cel.Type

func (f fieldTypes) names() []string { return slices.Sorted(maps.Keys(f)) }

var (
	ticketType  = cel.ObjectType("Ticket")
	commentType = cel.ObjectType("Comment")
	linkType    = cel.ObjectType("Link")
	changesType = cel.ObjectType("Changes")
	findingType = cel.ObjectType("Finding")
	openType    = cel.MapType(cel.StringType, cel.DynType)

	ticketFields = fieldTypes{
		"key": cel.StringType, "title": cel.StringType, "description": cel.StringType, "status": cel.StringType,
		"type": cel.StringType, "project": cel.StringType, "sprints": cel.ListType(cel.StringType),
		"assignee": cel.StringType, "labels": cel.ListType(cel.StringType), "priority": cel.StringType,
		"url": cel.StringType, "comments": cel.ListType(commentType), "fields": openType,
		"done": cel.BoolType, "created": cel.StringType, "due": cel.StringType, "parent": cel.StringType,
		"links": cel.ListType(linkType), "attachments": cel.ListType(cel.StringType),
		// CEL could not compare a double for equality with a plain 3.
		"points": cel.DynType,
	}
	linkFields    = fieldTypes{"type": cel.StringType, "key": cel.StringType, "status": cel.StringType, "done": cel.BoolType}
	commentFields = fieldTypes{"author": cel.StringType, "date": cel.StringType, "body": cel.StringType}
	changesFields = fieldTypes{
		"new": cel.ListType(findingType), "fixed": cel.ListType(findingType), "open": cel.ListType(findingType),
		"other": cel.ListType(findingType),
	}
	findingFields = fieldTypes{"field": cel.StringType, "value": cel.StringType, "was": cel.StringType}

	records = map[string]fieldTypes{
		ticketType.TypeName(): ticketFields, commentType.TypeName(): commentFields, linkType.TypeName(): linkFields,
		changesType.TypeName(): changesFields, findingType.TypeName(): findingFields, eventType.TypeName(): eventFields,
	}
)

// recordTypes tells the compiler the fields of tickets and comments, which are plain objects when an expression runs.
// A mistyped field, or a list compared with a text, is then a compile error.
type recordTypes struct{ types.Provider }

func (r recordTypes) FindStructType(name string) (*types.Type, bool) {
	if records[name] == nil {
		return r.Provider.FindStructType(name)
	}
	return types.NewTypeTypeWithParam(cel.ObjectType(name)), true
}

func (r recordTypes) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	kind := records[name][field]
	if kind == nil {
		return r.Provider.FindStructFieldType(name, field)
	}
	get := func(record any) any {
		fields, _ := record.(object)
		return fields[field]
	}
	return &types.FieldType{
		Type:    kind,
		GetFrom: func(record any) (any, error) { return get(record), nil },
		IsSet:   func(record any) bool { return holdsAnything(get(record)) },
	}, true
}

// holdsAnything answers has(), which is false for an empty text, list or object, for false and for 0.
func holdsAnything(field any) bool {
	switch field := field.(type) {
	case nil:
		return false
	case bool:
		return field
	case float64:
		return field != 0
	}
	return reflect.ValueOf(field).Len() > 0
}
