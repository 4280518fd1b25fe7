package redis

import (
	"slices"
	"strconv"
	"time"

	"agentfleet/internal/store/engine"
)

// reply is an array from the script. An element that Redis left nil reads as the zero value.
type reply []any

func (r reply) text(i int) string {
	text, _ := r[i].(string)
	return text
}

// array reads the array that a reply starts with.
func (r reply) array() reply {
	array, _ := r[0].([]any)
	return array
}

// number reads an integer, or the text of one. Redis may spell a score as 1e+15, and a double holds
// every score exactly.
func (r reply) number(i int) int64 {
	if n, ok := r[i].(int64); ok {
		return n
	}
	n, _ := strconv.ParseFloat(r.text(i), 64)
	return int64(n)
}

func (r reply) texts() (texts []string) {
	for i := range r {
		texts = append(texts, r.text(i))
	}
	return texts
}

const applied = "applied"

func (r reply) outcome() engine.Outcome {
	if r.text(0) != applied {
		return engine.Outcome{}
	}
	outcome := engine.Outcome{Applied: true}
	for move := range slices.Chunk(r[1:], 2) {
		outcome.Moved = append(outcome.Moved, move.text(1))
	}
	return outcome
}

func (r reply) reading(queries []engine.Query) engine.Reading {
	rest := r[2:]
	reading := engine.Reading{
		Now:     time.UnixMicro(r.number(1)),
		Answers: make([]engine.Answer, len(queries)),
	}
	for i, query := range queries {
		reading.Answers[i], rest = rest.answer(query)
	}
	return reading
}

// answer takes one query's elements off the front of the reply.
func (r reply) answer(query engine.Query) (answer engine.Answer, rest reply) {
	switch q := query.(type) {
	case engine.Hash:
		answer.Fields, rest = r.fields(q.Fields)
		return answer, rest
	case engine.Range:
		for pair := range slices.Chunk(r.array(), 2) {
			answer.Members = append(answer.Members, engine.Member{Name: pair.text(0), Score: pair.number(1)})
		}
	case engine.Score:
		if r[0] != nil {
			answer.Members = []engine.Member{{Name: q.Member, Score: r.number(0)}}
		}
	case engine.Size:
		answer.Size = r.number(0)
	case engine.List:
		answer.Items = r.array().texts()
	}
	return answer, r[1:]
}

func (r reply) fields(names []string) (fields map[string]string, rest reply) {
	fields = map[string]string{}
	if len(names) == 0 {
		for pair := range slices.Chunk(r.array(), 2) {
			fields[pair.text(0)] = pair.text(1)
		}
		return fields, r[1:]
	}
	for chunk := range slices.Chunk(names, commandArguments) {
		values := r.array()
		for i, name := range chunk {
			if values[i] != nil {
				fields[name] = values.text(i)
			}
		}
		r = r[1:]
	}
	return fields, r
}
