# Runs a scripted agent, and bills it as a model would: a tenth of a cent for each line of its prompt and of what
# its commands print. An agent with no model states its cost in its trajectory.
sh "$1" > ~/output 2>&1
status=$?
cat ~/output

as_json() { tr -d '\000-\011\013-\037' < "$1" | sed -z 's/[\\"]/\\&/g; s/\n/\\n/g'; }
cat > "$FIXMINE_TRAJECTORY" <<END
{"agent": {"name": "script", "version": "1"},
 "steps": [
  {"step_id": 1, "source": "user", "message": "$(as_json "$FIXMINE_PROMPT")"},
  {"step_id": 2, "source": "agent", "message": "",
   "tool_calls": [{"tool_call_id": "1", "function_name": "sh", "arguments": {"command": "sh $1"}}],
   "observation": {"results": [{"source_call_id": "1", "content": "$(as_json ~/output)"}]}}],
 "final_metrics": {"total_cost_usd": $(cat "$FIXMINE_PROMPT" ~/output | wc -l)e-3}}
END
exit $status
