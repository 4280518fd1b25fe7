package local

// list never renumbers its items, so that trimming the front moves nothing.
type list struct {
	rows Rows
	key  string
}

func (l list) bounds() (first, next int64) {
	value, ok := l.rows.Get(l.key, tagBounds)
	if !ok {
		return 0, 0
	}
	return decode(value), decode(value[numberBytes:])
}

func (l list) append(item string, keep int64) {
	first, next := l.bounds()
	l.rows.Put(l.key, tagItem+encode(next), item)
	next++
	for ; keep > 0 && next-first > keep; first++ {
		l.rows.Delete(l.key, tagItem+encode(first))
	}
	l.rows.Put(l.key, tagBounds, encode(first)+encode(next))
}

func (l list) read(start, stop int64) (items []string) {
	first, next := l.bounds()
	length := next - first
	if start < 0 {
		start = max(start+length, 0)
	}
	if stop < 0 {
		stop += length
	}
	for position := start; position <= min(stop, length-1); position++ {
		item, _ := l.rows.Get(l.key, tagItem+encode(first+position))
		items = append(items, item)
	}
	return items
}
