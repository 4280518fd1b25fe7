package config

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"agentfleet/config/suggest"
	"agentfleet/protocol"
)

// Defined is an agent, a pipeline or a skill.
type Defined interface {
	*Agent | *Pipeline | *Skill
	definition() *Definition
}

// Index finds the definitions of one kind by name.
type Index[D Defined] struct {
	kind string
	// namespaces are in the order in which a bare name is looked up.
	namespaces []namespace[D]
}

type namespace[D Defined] struct {
	Origin
	definitions []D
	byName      map[string]D
	problems    Problems
}

// nameKey ignores how an accent is encoded, since a file system may give a name in another form than a keyboard does.
func nameKey(name string) string { return norm.NFC.String(name) }

// add also marks the definitions that share a name. The first of them is the one that the name finds.
func (x *Index[D]) add(origin Origin, definitions []D, problems Problems) {
	byName := map[string]D{}
	for _, each := range definitions {
		d := each.definition()
		if first, taken := byName[nameKey(d.Name)]; taken {
			other := first.definition()
			problem := Problem{Position{File: d.File}, "the name " + d.Name + " is also given by " + other.File + "; rename or remove one"}
			d.Problems, other.Problems = append(d.Problems, problem), append(other.Problems, problem)
			continue
		}
		byName[nameKey(d.Name)] = each
	}
	x.namespaces = append(x.namespaces, namespace[D]{origin, definitions, byName, problems})
}

// All gives every definition, shadowed and broken ones included, layer by layer.
func (x *Index[D]) All() []D {
	var all []D
	for _, s := range x.namespaces {
		all = append(all, s.definitions...)
	}
	return all
}

// Problems returns the problems of the folders themselves, which belong to no single definition.
func (x *Index[D]) Problems() Problems {
	var problems Problems
	for _, s := range x.namespaces {
		problems = append(problems, s.problems...)
	}
	return problems
}

// UnknownError means that no definition has the name.
type UnknownError struct{ message string }

func (e *UnknownError) Error() string { return e.message }

// Find resolves a name written in a file of the given origin, which is zero for a name that a user typed. A plugin's
// own definitions are searched directly after the local ones, so that its pipelines work whatever else is installed.
func (x *Index[D]) Find(name string, from Origin) (D, error) {
	found, problems := x.lookUp(name, from)
	switch {
	case problems != nil:
		return nil, problems
	case len(found) == 0:
		hint := cmp.Or(x.FileHint(name), suggest.Hint(name, x.Names(name)))
		return nil, &UnknownError{fmt.Sprintf("there is no %s %q%s", x.kind, name, hint)}
	case len(found) > 1:
		choices := make([]string, len(found))
		for i, each := range found {
			choices[i] = each.definition().Qualified()
		}
		return nil, fmt.Errorf("%s %q is in more than one plugin; write %s", x.kind, name, strings.Join(choices, " or "))
	}
	return found[0], nil
}

func (x *Index[D]) lookUp(name string, from Origin) (found []D, problems Problems) {
	passes := []func(Origin) bool{
		func(o Origin) bool { return o.Layer == protocol.LayerLocal },
		func(o Origin) bool { return o.Layer == protocol.LayerPlugin && o == from },
		func(o Origin) bool { return o.Layer == protocol.LayerPersonal },
		func(o Origin) bool { return o.Layer == protocol.LayerPlugin },
		func(o Origin) bool { return o.Layer == protocol.LayerBuiltin },
	}
	if space, bare, qualified := splitQualified(name); qualified {
		name, passes = bare, []func(Origin) bool{func(o Origin) bool { return o.Space == space }}
	}
	for _, searched := range passes {
		for _, s := range x.namespaces {
			if !searched(s.Origin) {
				continue
			}
			problems = append(problems, s.problems...)
			if each, ok := s.byName[nameKey(name)]; ok {
				found = append(found, each)
			}
		}
		if found != nil || problems != nil {
			break
		}
	}
	return found, problems
}

func splitQualified(name string) (space, bare string, qualified bool) {
	rest, marked := strings.CutPrefix(name, "@")
	space, bare, divided := strings.Cut(rest, "/")
	return space, bare, marked && divided
}

// ShortName is the shortest name that resolves to a definition from the command line.
func (x *Index[D]) ShortName(of D) string {
	d := of.definition()
	if found, _ := x.lookUp(d.Name, Origin{}); len(found) == 1 && found[0].definition().Origin == d.Origin {
		return d.Name
	}
	return d.Qualified()
}

// Shadowed reports whether a layer that is searched earlier has the name too. Two plugins do not shadow each other.
func (x *Index[D]) Shadowed(of D) bool {
	found, err := x.Find(of.definition().Name, Origin{})
	return err == nil && found.definition().Origin != of.definition().Origin
}

// Names lists candidates for a mistyped name: qualified names if like looks qualified, and otherwise bare names.
func (x *Index[D]) Names(like string) []string {
	var names []string
	for _, each := range x.All() {
		if d := each.definition(); strings.ContainsAny(like, "@/") {
			names = append(names, d.Qualified())
		} else {
			names = append(names, d.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// FileHint returns the end of an error message for an unknown name that is really a file's name, and otherwise "".
func (x *Index[D]) FileHint(name string) string {
	typed, isFile := yamlStem(path.Base(name))
	if !isFile {
		typed = name
	}
	for _, each := range x.All() {
		d := each.definition()
		if stem, _ := yamlStem(path.Base(d.File)); stem == typed {
			return fmt.Sprintf("; did you mean %q, which %s defines?", x.ShortName(each), d.File)
		}
	}
	return ""
}
