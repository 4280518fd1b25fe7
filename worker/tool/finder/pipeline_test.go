package finder_test

import "testing"

func TestAToolPipelineIsCheckedAndRunsCommands(t *testing.T) {
	t.Parallel()
	b := newBench(t, `commands:
  notify: {run: [SELF, echo]}
pipelines:
  post: {steps: [{tool: notify, params: {room: $input.channel}}]}
`, "post")
	b.gives("post", `{"channel":7}`, `{"room":7}`, true)
	b.fails("post", `{}`, failed, "missing property 'channel'")
}
