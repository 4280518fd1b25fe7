package redis

import "agentfleet/internal/store/engine"

// command is one instruction that writes. Several writes may have been merged into it.
type command struct {
	name string
	key  *keyUse
	args []any
	// position is the command's place in the bundle.
	position int
	// number is the last argument of an increment or raise command.
	number int64
	// keep is how many items an RPUSH leaves, if it is above zero.
	keep int
}

const (
	incrementCommand = "HINCRBY"
	raiseCommand     = "raise"
)

// write adds a write of the latest transaction. To keep the commands few, the write is merged into an earlier command
// of its kind on its key, unless a write in between touched the same field or member.
func (b *bundle) write(write engine.Write) {
	switch op := write.(type) {
	case engine.Set:
		b.replace("HSET", op.Key, op.Field, op.Field, op.Value)
	case engine.Unset:
		b.replace("HDEL", op.Key, op.Field, op.Field)
	case engine.Add:
		b.replace("ZADD", op.Key, op.Member, op.Score, op.Member)
	case engine.Remove:
		b.replace("ZREM", op.Key, op.Member, op.Member)
	case engine.Increment:
		field := b.arithmetic(incrementCommand, op.Key, op.Field, 0)
		field.last.number += op.By
		field.effect, field.added = max(field.effect, counted), field.added+op.By
	case engine.Raise:
		field := b.arithmetic(raiseCommand, op.Key, op.Field, op.To)
		field.last.number = max(field.last.number, op.To)
		field.effect = max(field.effect, raised)
	case engine.Append:
		key := b.key(op.Key)
		if push := key.open["RPUSH"]; push != nil && push.keep != op.Keep {
			clear(key.open)
		}
		b.merge("RPUSH", key, op.Item).keep = op.Keep
	case engine.Move:
		if op.Limit > 0 {
			from, to := b.key(op.From), b.key(op.To)
			b.start("move", from, op.Limit, op.Score, to.index, len(b.calls))
			clear(from.open)
			clear(to.open)
		}
	case engine.Delete:
		key := b.key(op.Key)
		b.start("UNLINK", key)
		clear(key.open)
		key.deleted = true
	}
}

func (b *bundle) start(name string, key *keyUse, args ...any) *command {
	c := &command{name: name, key: key, args: args, position: len(b.commands)}
	b.commands = append(b.commands, c)
	return c
}

// merge adds arguments to the key's open command of this name, or opens a new command.
func (b *bundle) merge(name string, key *keyUse, args ...any) *command {
	c := key.open[name]
	if c == nil || len(c.args) >= commandArguments {
		c = b.start(name, key)
		key.open[name] = c
	}
	c.args = append(c.args, args...)
	return c
}

// replace adds a write that sets or removes one field or member.
func (b *bundle) replace(name, keyName, member string, args ...any) {
	key, use := b.key(keyName), b.name(keyName, member)
	if open := key.open[name]; open != nil && use.last != nil && open.position < use.last.position {
		delete(key.open, name)
	}
	use.last, use.effect = b.merge(name, key, args...), replaced
}

// arithmetic makes the field's last command one that the next increment or raise can be merged into.
func (b *bundle) arithmetic(name, keyName, field string, first int64) *nameUse {
	key, use := b.key(keyName), b.name(keyName, field)
	if use.last == nil || use.last.name != name || key.deleted {
		use.last = b.start(name, key, field)
		use.last.number = first
	}
	return use
}

func (c *command) appendTo(args []any) []any {
	if c.name == incrementCommand || c.name == raiseCommand {
		return appendInstruction(args, c.name, c.key.index, c.args[0], c.number)
	}
	args = appendInstruction(args, c.name, c.key.index, c.args...)
	if c.keep > 0 {
		args = appendInstruction(args, "LTRIM", c.key.index, -c.keep, -1)
	}
	return args
}
