package redis

import (
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/check"
)

// writes turns a series of engine writes into the fewest commands that have the same effect. A write is merged into an
// earlier command of its kind on its key, unless a write in between touched the same field or member.
type writes struct {
	keyList  keyList
	commands []command
	keys     map[string]*keyUse
	names    map[check.Field]*nameUse
}

type command struct {
	instruction
	// number is the last argument of an increment or raise command.
	number int64
	// keep is how many items an RPUSH leaves, if it is above zero.
	keep int
}

// keyUse is what the writes so far have done to a key. Commands are counted from 1, so that zero is none.
type keyUse struct {
	index   int
	deleted bool
	// adding and removing are the commands that further fields, members or items can be merged into.
	adding, removing int
}

// nameUse is what the writes so far have done to a field or a member.
type nameUse struct {
	last      int
	effect    effect
	added     int64
	isInteger bool
}

// effect is the strongest change that has been made to a field.
type effect int

const (
	untouched effect = iota
	counted
	raised
	replaced
)

const (
	incrementCommand = "HINCRBY"
	raiseCommand     = "raise"
)

func newWrites() writes {
	return writes{keyList: newKeyList(), keys: map[string]*keyUse{}, names: map[check.Field]*nameUse{}}
}

func (w *writes) key(name string) *keyUse {
	key := w.keys[name]
	if key == nil {
		key = &keyUse{index: w.keyList.declare(name)}
		w.keys[name] = key
	}
	return key
}

func (w *writes) name(key, name string) *nameUse {
	field := check.Field{Key: key, Name: name}
	use := w.names[field]
	if use == nil {
		use = &nameUse{}
		w.names[field] = use
	}
	return use
}

func (w *writes) effectOn(key, field string) effect {
	if use := w.names[check.Field{Key: key, Name: field}]; use != nil {
		return use.effect
	}
	return untouched
}

// add adds the next write. txn is the number of the write's transaction in the bundle.
func (w *writes) add(write engine.Write, txn int) {
	switch op := write.(type) {
	case engine.Set:
		key := w.key(op.Key)
		w.replace(key, &key.adding, w.name(op.Key, op.Field), "HSET", op.Field, op.Value)
	case engine.Unset:
		key := w.key(op.Key)
		w.replace(key, &key.removing, w.name(op.Key, op.Field), "HDEL", op.Field)
	case engine.Add:
		key := w.key(op.Key)
		w.replace(key, &key.adding, w.name(op.Key, op.Member), "ZADD", op.Score, op.Member)
	case engine.Remove:
		key := w.key(op.Key)
		w.replace(key, &key.removing, w.name(op.Key, op.Member), "ZREM", op.Member)
	case engine.Increment:
		name, sum := w.arithmetic(incrementCommand, op.Key, op.Field, 0)
		sum.number += op.By
		name.effect, name.added = max(name.effect, counted), name.added+op.By
	case engine.Raise:
		name, highest := w.arithmetic(raiseCommand, op.Key, op.Field, op.To)
		highest.number = max(highest.number, op.To)
		name.effect = max(name.effect, raised)
	case engine.Append:
		key := w.key(op.Key)
		if key.adding != 0 && w.commands[key.adding-1].keep != op.Keep {
			key.adding = 0
		}
		w.merge(key, &key.adding, "RPUSH", op.Item)
		w.commands[key.adding-1].keep = op.Keep
	case engine.Move:
		if op.Limit > 0 {
			from, to := w.key(op.From), w.key(op.To)
			w.start("move", from, op.Limit, op.Score, to.index, txn)
			from.adding, from.removing, to.adding, to.removing = 0, 0, 0, 0
		}
	case engine.Delete:
		key := w.key(op.Key)
		w.start("UNLINK", key)
		key.adding, key.removing, key.deleted = 0, 0, true
	}
}

func (w *writes) start(name string, key *keyUse, args ...any) int {
	w.commands = append(w.commands, command{instruction: instruction{name: name, key: key.index, args: args}})
	return len(w.commands)
}

// merge adds arguments to an open command, or opens a new command.
func (w *writes) merge(key *keyUse, open *int, name string, args ...any) {
	if *open == 0 || len(w.commands[*open-1].args) >= commandArguments {
		*open = w.start(name, key)
	}
	w.commands[*open-1].args = append(w.commands[*open-1].args, args...)
}

func (w *writes) replace(key *keyUse, open *int, use *nameUse, name string, args ...any) {
	if *open < use.last {
		*open = 0
	}
	w.merge(key, open, name, args...)
	use.last, use.effect = *open, replaced
}

// arithmetic returns the command that a field's next increment or raise goes into.
func (w *writes) arithmetic(name, keyName, field string, first int64) (*nameUse, *command) {
	key, use := w.key(keyName), w.name(keyName, field)
	if use.last == 0 || w.commands[use.last-1].name != name || key.deleted {
		use.last = w.start(name, key, field)
		w.commands[use.last-1].number = first
	}
	return use, &w.commands[use.last-1]
}

func (w *writes) appendTo(args []any) []any {
	for _, c := range w.commands {
		if c.name == incrementCommand || c.name == raiseCommand {
			c.args = append(c.args, c.number)
		}
		args = c.appendTo(args)
		if c.keep > 0 {
			args = instruction{name: "LTRIM", key: c.key, args: []any{-c.keep, -1}}.appendTo(args)
		}
	}
	return args
}
