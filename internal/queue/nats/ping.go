package nats

import "context"

// Ping makes one round trip to the server.
func (q *Queue) Ping(ctx context.Context) error {
	_, err := ask(ctx, q, func(ctx context.Context) (struct{}, error) { return struct{}{}, q.conn.FlushWithContext(ctx) })
	return err
}
